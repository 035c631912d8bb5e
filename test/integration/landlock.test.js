// Before ABI 8, each thread must bind itself. These are the threads that make that hard.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { withLandlockAbi } from "../support/landlock.js";
import { CHECKOUT, start } from "../support/processes.js";
import { need } from "../support/requirements.js";
import { useScratch } from "../support/scratch.js";

const SOURCES = [
  "test/integration/support/landlock_threads.cc",
  "native/confinement.cc",
  "native/every_thread.cc",
];

describe("Landlock on a kernel that binds one thread at a time", () => {
  const scratch = useScratch();

  before(function () {
    need(this, "landlock");
    need(this, "strace");
    const flags = ["-std=c++20", "-pthread", "-o", scratch.path("threads")];
    execFileSync("g++", [...flags, ...SOURCES], { cwd: CHECKOUT });
  });

  async function outcomeOf(scenario, ...wrapper) {
    const program = [scratch.path("threads"), scenario, scratch.root];
    const [command, ...args] = [...wrapper, ...withLandlockAbi(1), ...program];
    const { stdout, stderr } = await start(command, args).done;
    return (stdout + stderr).trim();
  }

  it("binds threads that start meanwhile, and threads that block signals for a while", async () => {
    assert.equal(await outcomeOf("starts"), "claimed 1, readers 0, refused 11");
  });

  it("does not wait for a thread that exits without answering", async () => {
    assert.equal(await outcomeOf("exits"), "claimed 1, readers 0, refused 2");
  });

  it("is not claimed if a thread keeps signals blocked", async () => {
    assert.equal(await outcomeOf("blocks"), "claimed 0, readers 1, refused 2");
  });

  it("finds its threads when /proc belongs to an outer PID namespace", async function () {
    need(this, "tmpfs"); // That is, user namespaces.
    const outcome = await outcomeOf("starts", "unshare", "--map-root-user", "--pid", "--fork");
    assert.equal(outcome, "claimed 1, readers 0, refused 11");
  });
});
