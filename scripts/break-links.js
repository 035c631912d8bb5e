// Breaks each link of the proof in a scratch copy, one at a time, and fails unless a test notices.
// Usage: npm run break-links [-- PART_OF_A_NAME_OR_PATH]
import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PREBUILD } from "./compile-addon.js";
import { LINKS } from "./proof-links.js";

const CHECKOUT = join(import.meta.dirname, "..");
const SOURCES = ["binding.gyp", "native", "package.json", "proto", "src", "tsconfig.json"];
const OTHER_PARTS = [
  ".cache/stamps",
  "dist",
  "docs",
  "prebuilds",
  "schema",
  "scripts",
  "stress",
  "test",
];

function run(command, ...args) {
  const { status, error, stdout, stderr } = spawnSync(command, args, { encoding: "utf8" });
  if (status !== 0) throw error ?? new Error(`${command} failed:\n${stdout}${stderr}`);
}

const buildJavaScript = () => run(process.execPath, "scripts/build.js");

/** The addon's id is fixed when it is configured, so a broken addon still loads. */
function configureAddon() {
  // As in compile-addon.js: npm's settings may name the headers of another Node.
  const prefix = join(process.execPath, "../..");
  if (fs.existsSync(join(prefix, "include/node/node.h"))) {
    process.env.npm_config_nodedir = process.env.npm_package_config_node_gyp_nodedir = prefix;
  }
  run("node-gyp", "configure");
}

function buildAddon() {
  run("node-gyp", "build", "--jobs=max");
  fs.copyFileSync("build/Release/sealrun.node", PREBUILD);
}

/** Returns the title of the first test that fails, if one does. */
function firstFailure([file, titles]) {
  fs.rmSync("results.json", { force: true });
  const options = ["--no-config", "--bail", "--timeout=60000", "--grep", titles];
  spawnSync("mocha", [...options, "--reporter=json", "-O", "output=results.json", file]);
  const { stats, failures } = JSON.parse(fs.readFileSync("results.json", "utf8"));
  if (stats.passes + stats.failures === 0) throw new Error(`no test in ${file} is "${titles}"`);
  return failures[0]?.fullTitle;
}

function brokenText({ name, file, edit: [from, to] }) {
  const text = fs.readFileSync(file, "utf8");
  if (text.split(from).length !== 2) throw new Error(`${name}: ${file} must hold once: ${from}`);
  return text.replace(from, to);
}

/** Returns the links that no test noticed. */
function breakEach(links, build) {
  build();
  for (const tests of new Set(links.map((link) => link.tests))) {
    const failure = firstFailure(tests);
    if (failure) throw new Error(`this test fails with nothing broken: ${failure}`);
  }
  return links.filter((link) => {
    const original = fs.readFileSync(link.file);
    fs.writeFileSync(link.file, brokenText(link));
    build();
    const failure = firstFailure(link.tests);
    fs.writeFileSync(link.file, original);
    console.log(failure ? `noticed   ${link.name}, by "${failure}"` : `SURVIVED  ${link.name}`);
    return !failure;
  });
}

function breakAll(links) {
  links.forEach(brokenText); // A stale pattern fails before anything is built.
  const native = links.filter(({ file }) => file.startsWith("native/"));
  const others = links.filter((link) => !native.includes(link));
  const survivors = breakEach(others, buildJavaScript);
  if (native.length === 0) return survivors;
  buildJavaScript();
  configureAddon();
  return [...survivors, ...breakEach(native, buildAddon)];
}

const [wanted = ""] = process.argv.slice(2);
const links = LINKS.filter(({ name, file }) => name.includes(wanted) || file.includes(wanted));
if (links.length === 0) throw new Error(`no link has "${wanted}" in its name or path`);

const copy = fs.mkdtempSync(join(tmpdir(), "sealrun-links-"));
try {
  for (const part of [...SOURCES, ...OTHER_PARTS]) {
    fs.cpSync(join(CHECKOUT, part), join(copy, part), { recursive: true });
  }
  fs.symlinkSync(join(CHECKOUT, "node_modules"), join(copy, "node_modules"));
  process.chdir(copy);
  process.env.TMPDIR = copy; // A test that fails may keep its files.
  const survivors = breakAll(links);
  console.log(`${links.length - survivors.length} of ${links.length} broken links were noticed`);
  if (survivors.length > 0) process.exitCode = 1;
} finally {
  fs.rmSync(copy, { recursive: true, force: true });
}
