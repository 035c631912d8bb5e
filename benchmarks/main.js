// npm run bench. A wrong result fails the run; a missed target is only reported.
import { mkdtempDisposable, writeFile } from "node:fs/promises";
import { availableParallelism, cpus, release, tmpdir, type } from "node:os";
import { join } from "node:path";
import { InvalidArgumentError, program } from "commander";
import { chart } from "./chart.js";
import { identify } from "./drivers/hosts.js";
import { Bench, clearProgress } from "./measure.js";
import { audit } from "./sections/audit.js";
import { authentication } from "./sections/authentication.js";
import { code } from "./sections/code.js";
import { growth } from "./sections/growth.js";
import { hosts } from "./sections/hosts.js";
import { journal, journalMemory } from "./sections/journal.js";
import { library } from "./sections/library.js";
import { memory } from "./sections/memory.js";
import { postgres } from "./sections/postgres.js";
import { programs } from "./sections/programs.js";
import { receipts } from "./sections/receipts.js";
import { search } from "./sections/search.js";
import { startup } from "./sections/startup.js";
import { target } from "./sections/target.js";
import { tenants } from "./sections/tenants.js";
import { table } from "./tables.js";

const SECTIONS = {
  hosts,
  tenants,
  authentication,
  programs,
  receipts,
  audit,
  startup,
  memory,
  growth,
  library,
  code,
  search,
  journal,
  "journal-memory": journalMemory,
  postgres,
  target,
};

const SECTION_NAMES = Object.keys(SECTIONS).join(", ");

function parseCount(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("It must be a whole number from 1.");
  return Number(text);
}

async function main(options) {
  // The stock hosts must not see the user's own Codex home.
  await using home = await mkdtempDisposable(join(tmpdir(), "sealrun-bench-"));
  process.env.HOME = process.env.CODEX_HOME = home.path;
  delete process.env.SEALRUN_HOST_CONFIG;
  // Node reads these certificates as it starts, which would hide our own share of start-up.
  delete process.env.NODE_EXTRA_CA_CERTS;
  const extraHosts = options.host === undefined ? [] : [await identify(options.host)];

  const machine = `${availableParallelism()} × ${cpus()[0].model}, ${type()} ${release()}, Node ${process.version}`;
  const sections = {};
  // Saved first and after each section, so a bad path fails at once and a late failure loses little.
  const save = () =>
    options.json && writeFile(options.json, `${JSON.stringify({ machine, sections }, null, 2)}\n`);
  await save();
  for (const [name, section] of Object.entries(SECTIONS)) {
    const rows = await Array.fromAsync(section(new Bench(name, options), extraHosts));
    clearProgress();
    if (rows.length === 0) continue;
    sections[name] = rows;
    console.log(table(name, rows));
    await save();
    if (name === "hosts" && options.svg) await writeFile(options.svg, chart(rows));
  }
  if (Object.keys(sections).length === 0) {
    throw new Error(`nothing matches "${options.only}"; the sections are ${SECTION_NAMES}`);
  }
  console.log(`Times are medians. Measured on ${machine}.`);
  if (options.svg && !sections.hosts) {
    throw new Error("--svg draws the hosts section, which --only left out");
  }
}

program
  .name("npm run bench --")
  .option(
    "--only <regex>",
    `what to run, matched against "section: workload"; the sections are ${SECTION_NAMES}`,
  )
  .option(
    "--samples <n>",
    "samples of each timing, after warm-up; below 100, p99 is the slowest",
    parseCount,
  )
  .option("--json <file>", "write the results, with every sample")
  .option("--svg <file>", "draw the ratios of the hosts section")
  .option("--host <command>", "add a host that speaks either protocol on stdio; split at spaces")
  .parse();

await main(program.opts()).catch((error) => {
  clearProgress();
  program.error(`error: ${error.message}`);
});
