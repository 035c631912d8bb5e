// Journals on a disk that is full or failing, and with rival processes. strace is the witness of syncs.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { cutAfter } from "../support/journals.js";
import { jsonLines, start, until } from "../support/processes.js";
import { need } from "../support/requirements.js";
import { useScratch } from "../support/scratch.js";

const SCRIPT = join(import.meta.dirname, "journaled-job.js");
const JOB = 'await tools.act("a"); Date.now(); await tools.act("b");';
const COMPLETED = /^completed/;

function launch(wrapper, args, options) {
  const [command, ...rest] = [...wrapper, process.execPath, SCRIPT, ...args];
  // strace counts the calls of each thread apart.
  return start(command, rest, { env: { ...process.env, UV_THREADPOOL_SIZE: "1" }, ...options });
}

async function expect({ done }, effects, ending) {
  const { status, stdout, stderr } = await done;
  assert.equal(status, 0, stderr);
  const events = jsonLines(stdout);
  assert.match(events.pop().ending, ending);
  assert.deepEqual(
    events.map(({ effect }) => effect),
    effects,
  );
}

describe("a journal", () => {
  const scratch = useScratch();
  let journal;
  let count = 0;
  beforeEach(() => (journal = scratch.path(`${++count}.jsonl`)));
  const run = (wrapper, source = JOB) => launch(wrapper, [journal, source]);
  const resume = (wrapper = [], path = journal) => launch(wrapper, [path]);
  const strace = (...flags) => ["strace", "-f", "-b", "execve", "-o", `${journal}.trace`, ...flags];

  describe("on a full disk", () => {
    const FULL = /^host_failure: the journal could not be written \(EFBIG/;
    const roomFor = (bytes) => ["prlimit", `--fsize=${bytes}`];
    const whole = () => scratch.path("whole");
    let lines;
    before(async function () {
      need(this, "linux");
      await expect(launch([], [whole(), JOB]), ["a", "b"], COMPLETED);
      lines = scratch.read("whole").split(/(?<=\n)/);
      const types = lines.map((line) => JSON.parse(line).type);
      assert.equal(types.join(), "start,call,result,timing,call,result,end");
    });
    const halfWayThrough = (index) =>
      roomFor(lines.slice(0, index).join("").length + (lines[index].length >> 1));

    it("runs nothing and leaves no file, if its first line does not fit", async () => {
      await expect(
        run(halfWayThrough(0)),
        [],
        /^invalid_settings: cannot write the journal.*EFBIG/,
      );
      assert.ok(!fs.existsSync(journal));
    });

    for (const [line, index, before, after, ending] of [
      ["its first call", 1, [], ["a", "b"], COMPLETED],
      ["a result", 2, ["a"], [], /^outcome_unknown: .*\n {2}call 1: act$/],
      ["its timing", 3, ["a"], ["b"], COMPLETED],
      ["a later call", 4, ["a"], ["b"], COMPLETED],
      ["its last line", 6, ["a", "b"], [], COMPLETED],
    ]) {
      it(`stops at ${line}, and repeats nothing when it is resumed`, async () => {
        await expect(run(halfWayThrough(index)), before, FULL);
        await expect(resume(), after, ending);
      });
    }

    it("stops a resume before any effect, and can be resumed again", async () => {
      const { size } = fs.statSync(cutAfter(whole(), 3, journal));
      for (const room of [-1, 0, 50, 200]) await expect(resume(roomFor(size + room)), [], FULL);
      await expect(resume(), ["b"], COMPLETED);
    });

    it("keeps a result from the program if a real file system has no room for it", async function () {
      need(this, "tmpfs");
      const disk = scratch.path("disk");
      fs.mkdirSync(disk);
      const mount = 'mount -t tmpfs -o size=64k tmpfs "$0" && exec "$@"';
      const source = 'await tools.act("a"); await tools.large(); await tools.act("b");';
      const job = launch(
        ["unshare", "-rm", "sh", "-c", mount, disk],
        [join(disk, "journal"), source],
      );
      await expect(job, ["a"], /^host_failure: .*ENOSPC/);
    });
  });

  describe("whose sync fails", () => {
    before(function () {
      need(this, "strace");
    });
    const FAILED = /^host_failure: the journal could not be written \(EIO/;
    const failing = (call, when) =>
      strace(`--trace=${call}`, `--inject=${call}:error=EIO:when=${when}`);

    it("runs nothing if that is its directory's", () =>
      expect(run(failing("fsync", 1)), [], /^invalid_settings: cannot write the journal.*EIO/));

    it("does not start the call, though a second try would succeed", async () => {
      await expect(run(failing("fdatasync", 2)), ["a"], FAILED);
      await expect(resume(), [], /^outcome_unknown: .*\n {2}call 2: act$/);
    });

    it("does not start a call that the program does not await", () =>
      expect(run(failing("fdatasync", 1), 'tools.act("a")'), [], FAILED));

    it("does not say that the run completed", () =>
      expect(run(failing("fdatasync", 1), "1"), [], FAILED));

    it("does not start a call of a resume", async () => {
      await expect(run([]), ["a", "b"], COMPLETED);
      await expect(resume(failing("fdatasync", 1), cutAfter(journal, 3)), [], FAILED);
    });
  });

  describe("under strace", () => {
    before(function () {
      need(this, "strace");
    });
    /** A letter for each write of calls, each end of a sync, and each tool that starts. */
    async function traced(source, effects) {
      await expect(run(strace("--trace=write,fdatasync"), source), effects, COMPLETED);
      const letters = Object.entries({
        c: /type\\":\\"call/,
        S: /fdatasync.* = 0$/,
        t: /{\\"effect/,
      });
      return fs
        .readFileSync(`${journal}.trace`, "utf8")
        .split("\n")
        .map((line) => letters.find(([, pattern]) => pattern.test(line))?.[0] ?? "")
        .join("");
    }
    const numbers = Array.from({ length: 50 }, (_, n) => n);

    it("writes a call, syncs once, and only then starts its tool", async () => {
      const order = await traced("for (let n = 0; n < 50; n++) await tools.act(n);", numbers);
      assert.equal(order, `${"cSt".repeat(50)}S`);
    });

    it("shares a sync among calls that are made at once", async () => {
      const order = await traced(
        `await Promise.all([${numbers}].map((n) => tools.act(n)));`,
        numbers,
      );
      // Calls that arrive while a sync is under way share the next one.
      assert.match(order, /^(cSt+){1,5}S$/);
    });
  });

  it("is resumed by one of several processes that try at once", async () => {
    await expect(run([], 'await tools.act("a"); await tools.hold();'), ["a", "hold"], COMPLETED);
    const cut = cutAfter(journal, 3);
    const rivals = [1, 2, 3].map(() => launch([], [cut], { input: null }));
    try {
      await until(() => rivals.every(({ printed }) => printed.stdout !== ""), 50_000);
    } finally {
      for (const { child } of rivals) child.stdin.end();
    }
    const winner = rivals.find(({ printed }) => printed.stdout.includes("hold"));
    await expect(winner, ["hold"], COMPLETED);
    for (const loser of rivals.filter((rival) => rival !== winner)) {
      await expect(loser, [], /^unavailable: .* is in use by another run/);
    }
    await expect(resume([], cut), [], /ended as completed/);
  });
});
