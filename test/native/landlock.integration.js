// Before ABI 8, Landlock binds only the thread that asks, and those that it starts later.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { withLandlockAbi } from "../support/landlock.js";
import { CHECKOUT, start } from "../support/processes.js";
import { need } from "../support/requirements.js";
import { useScratch } from "../support/scratch.js";

const SOURCES = ["test/native/landlock/threads.cc", "native/confinement.cc"];

describe("Landlock and a worker's threads", () => {
  const scratch = useScratch();

  before(function () {
    need(this, "landlock");
    need(this, "strace");
    const flags = ["-std=c++20", "-pthread", "-o", scratch.path("threads")];
    execFileSync("g++", [...flags, ...SOURCES], { cwd: CHECKOUT });
  });

  async function outcomeOf(scenario, ...wrapper) {
    const program = [scratch.path("threads"), scenario, scratch.root];
    const [command, ...args] = [...wrapper, ...program];
    const { stdout, stderr } = await start(command, args).done;
    return (stdout + stderr).trim();
  }

  it("binds a fork, and a thread that it starts later, on any ABI", async () => {
    assert.equal(await outcomeOf("fork"), "claimed 1, readers 0, refused 2");
    assert.equal(await outcomeOf("fork", ...withLandlockAbi(1)), "claimed 1, readers 0, refused 2");
  });

  it("is not claimed for a whole Node before ABI 8, since a thread stays free", async () => {
    assert.equal(await outcomeOf("node", ...withLandlockAbi(1)), "claimed 0, readers 1, refused 2");
  });

  it("binds every thread of a whole Node from ABI 8", async function () {
    need(this, "landlock8");
    assert.equal(await outcomeOf("node"), "claimed 1, readers 0, refused 3");
  });

  it("binds a fork when /proc belongs to an outer PID namespace", async function () {
    need(this, "tmpfs"); // That is, user namespaces.
    const unshare = ["unshare", "--map-root-user", "--pid", "--fork"];
    const outcome = await outcomeOf("fork", ...unshare, ...withLandlockAbi(1));
    assert.equal(outcome, "claimed 1, readers 0, refused 2");
  });
});
