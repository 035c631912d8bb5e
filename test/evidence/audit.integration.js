import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { hostOn, TRANSPORTS } from "../support/hosts.js";
import { CHECKOUT, CLI, cli, jsonLines, node, start, until } from "../support/processes.js";
import { makeKeys, openReceipt } from "../support/receipts.js";
import { need } from "../support/requirements.js";
import { Scratch, sha256 } from "../support/scratch.js";
import { approvedBy, digestOf, makeSigner } from "../support/signers.js";

const APPENDER = join(import.meta.dirname, "appender.js");

describe("sealrun audit", () => {
  let scratch, keys;
  beforeEach(() => {
    scratch = new Scratch();
    keys = makeKeys(scratch, "host");
  });
  afterEach(() => scratch.remove());

  const sealrun = (...args) => cli(args, { cwd: scratch.root });
  const appending = (count, key = keys.key) => [APPENDER, scratch.path("log"), String(count), key];
  const append = async (...args) => assert.equal((await node(appending(...args))).stderr, "");
  const rotate = (name) => fs.renameSync(scratch.path("log"), scratch.path(name));
  async function audit(...args) {
    const { status, stdout, stderr } = await sealrun("audit", "--json", "--key=host.pub", ...args);
    return { status, stderr, ...(stdout && JSON.parse(stdout)) };
  }

  it("lists who approved what, how it ended, and what a resume went on with", async () => {
    const ada = makeSigner(scratch, "ada");
    const save = (name, source) => {
      const program = scratch.programOf({ [`${name}.mjs`]: source }, { name });
      scratch.write(name, JSON.stringify(approvedBy(program, ada)));
      return digestOf(program);
    };
    const digests = [save("bug", "null.x"), save("fix", "1")];
    scratch.write("approvers", ada.line);
    scratch.write("tools.mjs", "export const unused = () => {};");
    const flags = ["--root=.", "--approvers=approvers", "--signing-key=host.key", "--evidence=log"];
    await sealrun("run", "bug", ...flags, "--journal=journal");
    await sealrun("resume", "journal", ...flags, "--program=fix", "--tools=tools.mjs");
    await sealrun("run", scratch.write("junk", "{}"), ...flags);
    const { status, runs, lastHash } = await audit("log");
    const approvers = [{ by: "ada", fingerprint: ada.fingerprint }];
    assert.partialDeepStrictEqual(runs, [
      { name: "bug", digest: digests[0], ending: "runtime_error", approvers, resumes: null },
      { name: "fix", digest: digests[1], ending: "completed", approvers, resumes: runs[0].runId },
      { name: null, ending: "invalid_request", startTime: null },
    ]);
    const lines = jsonLines(scratch.read("log"));
    assert.deepEqual([status, lastHash], [0, lines.at(-1).hash]);
    assert.partialDeepStrictEqual(openReceipt(lines[3].receipt, keys).predicate, {
      programName: "fix",
      resumes: {
        runId: runs[0].runId,
        earlierPrograms: [{ programName: "bug", digest: digests[0] }],
      },
      toolsSha256: sha256(scratch.read("tools.mjs")),
      mcpSha256: null,
    });
  });

  it("exits with 4 for a run that was killed, until a period leaves it out", async () => {
    const reference = scratch.program("job.mjs", "await tools.die()");
    scratch.write("job.ref", JSON.stringify(reference));
    scratch.write("tools.mjs", 'export const die = () => process.kill(process.pid, "SIGKILL");');
    const flags = ["--root=.", "--tools=tools.mjs", "--signing-key=host.key", "--evidence=log"];
    await sealrun("run", "job.ref", ...flags);
    const since = new Date().toISOString();
    await append(1);
    const { status, runs } = await audit("log");
    assert.deepEqual([status, runs.map(({ ending }) => ending)], [4, ["cancelled", "unknown"]]);
    assert.partialDeepStrictEqual(await audit("log", "--since", since), { status: 0 });
    assert.equal((await audit("log", "--until", runs[1].startTime.slice(0, 10))).status, 4);
    assert.deepEqual((await audit("log", "--until", "2001-01-01")).runs, []);
  });

  it("verifies what eight processes append at once, while some are killed and it is rotated", async () => {
    const writers = Array.from({ length: 8 }, (_, n) =>
      start(process.execPath, appending(n < 3 ? 1e9 : 100)),
    );
    try {
      for (const [n, { child, printed }] of writers.slice(0, 3).entries()) {
        await until(
          () => printed.stdout.length > 500 && fs.existsSync(scratch.path("log")),
          60_000,
        );
        rotate(`log.${n}`);
        child.kill("SIGKILL");
      }
    } finally {
      for (const { child } of writers.slice(0, 3)) child.kill("SIGKILL");
    }
    const ended = await Promise.all(writers.map(({ done }) => done));
    assert.deepEqual(
      ended.slice(3).map(({ status }) => status),
      [0, 0, 0, 0, 0],
    );
    const { runs, faults } = await audit(...fs.globSync("log*", { cwd: scratch.root }));
    const listed = new Set(runs.filter(({ endTime }) => endTime).map(({ runId }) => runId));
    const told = ended.flatMap(({ stdout }) => stdout.trimEnd().split("\n"));
    assert.deepEqual([faults, told.filter((id) => !listed.has(id))], [[], []]);
    assert.ok(runs.length - told.length <= 3);
  });

  it("verifies rotated files in any order, and misses none of them", async () => {
    const times = [];
    for (const name of ["a", "b", "c"]) {
      times.push(new Date().toISOString());
      await append(2);
      rotate(name);
    }
    const { status, runs } = await audit("c", "a", "b");
    assert.deepEqual([status, runs.length], [0, 6]);
    assert.match((await audit("a", "c")).faults[0], /line 1 of c lacks numbers 5 to 8/);
    assert.match((await audit("b", "c")).faults[0], /earlier files too, or a later --since/);
    assert.equal((await audit("b", "c", "--since", times[1])).status, 0);
    assert.equal((await audit("c", "--since", times[1])).status, 3);
    assert.equal((await audit("a", "a", "b")).status, 3);
  });

  it("shows a cut end by the note beside it, by an earlier hash, and by the next line", async () => {
    await append(2);
    const { lastHash } = await audit("log");
    scratch.write("log", scratch.read("log").split("\n").slice(0, 2).join("\n") + "\n");
    assert.match((await audit("log")).faults[0], /up to number 4 .*end has been cut/);
    assert.equal((await audit(scratch.write("copy", scratch.read("log")))).status, 0);
    assert.partialDeepStrictEqual(await audit("copy", "--head", lastHash), {
      status: 3,
      lastHash: null,
    });
    await append(1);
    assert.match((await audit("log")).faults[0], /lacks numbers 3 to 4/);
  });

  it("needs every signer's key, and lets nobody add an unsigned line to theirs", async () => {
    await append(1);
    await append(1, makeKeys(scratch, "next").key);
    assert.equal((await sealrun("audit", "log")).status, 2);
    assert.equal((await audit("log")).status, 3);
    assert.equal((await audit("log", "--key=next.pub")).status, 0);
    const before = scratch.read("log");
    const keyless = await sealrun("run", scratch.write("ref", "{}"), "--root=.", "--evidence=log");
    assert.match(keyless.stderr, /its lines are signed, so give a signing key/);
    assert.deepEqual([keyless.status, scratch.read("log")], [2, before]);
    const last = jsonLines(before).at(-1);
    const body = JSON.stringify({ ...last, number: 5, previous: last.hash }).replace(
      /,"hash".*/,
      "",
    );
    const added = scratch.write("added", `${before}${body},"hash":"${sha256(body)}"}\n`);
    assert.match((await audit(added, "--key=next.pub")).faults[0], /line 5 of .* is not signed/);
  });

  it("takes a log that began without a key, once a signed line covers that part", async () => {
    await append(1, "");
    assert.match((await audit("log")).faults[0], /line 1 of log is not signed/);
    await append(1);
    const { status, runs } = await audit("log");
    assert.deepEqual([status, runs.map(({ isChained }) => isChained)], [0, [false, true]]);
  });

  it("takes no line without its chain for an old one, wherever the period begins", async () => {
    await append(1);
    rotate("before");
    const since = new Date().toISOString();
    await append(1);
    const stripped = scratch.read("log").replace(/,"number":.*/g, "}");
    assert.equal((await audit(scratch.write("stripped", stripped))).status, 3);
    const added = `${stripped.split("\n")[1]}\n`;
    scratch.write("top", added + scratch.read("log"));
    const body = `${added.slice(0, -2)},"number":1,"previous":""`;
    scratch.write("unsigned", `${body},"hash":"${sha256(body)}"}\n`);
    scratch.write("bottom", scratch.read("before") + added);
    for (const logs of [
      ["before", "top"],
      ["bottom", "log"],
      ["unsigned", "log"],
    ]) {
      assert.equal((await audit(...logs, "--since", since)).status, 3, logs.join());
    }
  });

  it("takes half a line that a full disk left, but no change to it", async () => {
    await append(1);
    fs.appendFileSync(scratch.path("log"), '{"time":"20\n{"ti');
    assert.equal((await audit("log")).status, 0);
    await append(1);
    assert.equal((await audit("log")).status, 0);
    scratch.write("log", scratch.read("log").replace('{"time":"20\n', ""));
    assert.equal((await audit("log")).status, 3);
  });

  for (const release of ["8cd7e50", "39c17a0"]) {
    it(`lists the lines of ${release} as unchained, and covers them once the log goes on`, async () => {
      const path = join(CHECKOUT, "test/fixtures/released", release, "evidence.jsonl");
      const old = fs.readFileSync(path, "utf8");
      scratch.write("log", old);
      const { status, stdout } = await sealrun("audit", "log");
      assert.equal(stdout.match(/, unchained$/gm).length, jsonLines(old).length);
      await append(1);
      const whole = await audit("log");
      const chained = whole.runs.filter(({ isChained }) => isChained);
      assert.deepEqual([status, whole.status, chained.length], [0, 0, 1]);
      scratch.write("log", scratch.read("log").replace(/^.*\n/, ""));
      assert.equal((await audit("log")).status, 3);
    });
  }

  it("checks the log of a client, and that of its host", async () => {
    const flags = ["--evidence", scratch.path("log"), "--signing-key", keys.key];
    const { target, tokenFile, stop } = await hostOn(TRANSPORTS[2], scratch, flags);
    scratch.write("job.ref", JSON.stringify(scratch.program("job.mjs", "1")));
    const remote = ["--host", target, "--token-file", tokenFile];
    await sealrun("run", "job.ref", ...remote, "--evidence=own").finally(stop);
    assert.partialDeepStrictEqual(await audit("log"), {
      status: 0,
      runs: [{ ending: "completed" }],
    });
    assert.match((await sealrun("audit", "own")).stdout, /completed.*\n1 run\(s\)/);
  });

  it("refuses a slip with status 2", async () => {
    await append(1);
    for (const args of [
      ["missing"],
      [scratch.write("empty", "")],
      ["host.pub"],
      ["log", "--since=yesterday"],
      ["log", "--since=2030-02-30"],
      ["log", "--since=2030-01-02", "--until=2030-01-01"],
      ["log", "--head=abc"],
    ]) {
      assert.equal((await audit(...args)).status, 2, args.join(" "));
    }
  });

  it("costs a run one disk sync", async function () {
    need(this, "strace");
    scratch.write("job.ref", JSON.stringify(scratch.program("job.mjs", "1")));
    const trace = ["-f", "-qq", "-o", "trace", "-e", "trace=fsync,fdatasync", process.execPath];
    const args = [CLI, "run", "job.ref", "--root=.", "--evidence=log"];
    assert.equal(
      (await start("strace", [...trace, ...args], { cwd: scratch.root }).done).status,
      0,
    );
    assert.equal(scratch.read("trace").match(/sync\(/g).length, 1);
  });
});
