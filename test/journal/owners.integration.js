// Whoever can write a journal chooses the past of its run, so it follows the rules of a source file.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { createRuntime } from "sealrun";
import { createCodeTool } from "sealrun/ai";
import { stringify } from "smol-toml";
import { linesOf, rechain } from "../support/journals.js";
import { CLI, cli, start } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";

const ME = process.geteuid();
const CASES = [
  { mode: 0o600 },
  { mode: 0o644 },
  { mode: 0o602, refusal: /mode 0602.*chmod go-w / },
  { mode: 0o620, refusal: /mode 0620.*chmod go-w / },
  { mode: 0o660, policy: { allowGroupWrite: true } },
  { mode: 0o666, policy: { allowGroupWrite: true }, refusal: /mode 0666.*chmod o-w / },
  { mode: 0o4600, refusal: /mode 4600.*chmod ug-s,-t / },
  { mode: 0o600, policy: { allowedOwners: [ME + 1, ME] } },
  { mode: 0o600, policy: { allowedOwners: [ME + 1] }, refusal: RegExp(`owner, uid ${ME}, is not`) },
];

describe("the owner and mode of a journal", () => {
  const scratch = useScratch();
  let lines;
  before(async () => {
    await using runtime = createRuntime();
    await runtime.runCode("1", { journal: scratch.path("finished") });
    lines = linesOf(scratch.path("finished"));
  });

  async function inLibrary(policy, resume) {
    await using runtime = createRuntime({ policy });
    return await resume(runtime).catch(({ code, message }) => `${code}: ${message}`);
  }

  async function onCommandLine(policy, ...args) {
    const config = scratch.write("settings.toml", stringify({ policy }));
    const { status, stderr } = await cli([...args, "--config", config]);
    assert.equal(status, 3, stderr);
    return stderr;
  }

  const ENTRY_POINTS = {
    "runtime.resume": (path, policy) => inLibrary(policy, (runtime) => runtime.resume(path)),
    "sealrun/ai": (path, policy) =>
      inLibrary(policy, (runtime) =>
        createCodeTool({ runtime, tools: {}, toolApproval: {} }).resume(path),
      ),
    "sealrun resume": (path, policy) => onCommandLine(policy, "resume", path),
    "sealrun codex resume": (path, policy) => onCommandLine(policy, "codex", "resume", path),
  };

  for (const [name, resume] of Object.entries(ENTRY_POINTS)) {
    for (const { mode, policy = {}, refusal } of CASES) {
      const terms = `mode ${mode.toString(8)} under ${JSON.stringify(policy)}`;
      it(`${name} ${refusal ? "refuses" : "reads"} ${terms}`, async () => {
        const said = await resume(scratch.write("journal", rechain(lines), mode), policy);
        // Only a journal that was read is known to be finished, and that needs no Codex.
        assert.match(said, refusal ?? /its run ended as completed/);
        assert.equal(said.includes("policy_refused: "), refusal !== undefined);
      });
    }
  }

  it("are those of the file that a link leads to, which is left as it was", async () => {
    const text = rechain(lines.slice(0, -1));
    fs.symlinkSync(scratch.write("open", text, 0o666), scratch.path("link"));
    assert.match(await ENTRY_POINTS["runtime.resume"](scratch.path("link")), /mode 0666/);
    assert.equal(scratch.read("open"), text);
  });

  it("do not keep show and replay from reading it", async () => {
    const path = scratch.write("shared", rechain(lines), 0o666);
    for (const command of ["show", "replay"]) assert.equal((await cli([command, path])).status, 0);
  });

  it("are judged by the same settings as the run, even if those come from a pipe", async () => {
    await using runtime = createRuntime({ root: scratch.root });
    await runtime.run(scratch.program("job.mjs", "text(1)"), { journal: scratch.path("job") });
    const path = scratch.write("cut", rechain(linesOf(scratch.path("job")).slice(0, -1)), 0o660);
    const settings = stringify({ root: scratch.root, policy: { allowGroupWrite: true } });
    const script = '"$@" --config <(printf %s "$0")';
    const args = ["-c", script, settings, process.execPath, CLI, "resume", path];
    const { status, stdout, stderr } = await start("bash", args).done;
    assert.deepEqual([status, stdout], [0, "1\n"], stderr);
  });
});
