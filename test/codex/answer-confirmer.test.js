// A real Codex makes up an answer only if it wins a race, so the order is forced here.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { AnswerConfirmer } from "../../dist/codex/channel/answer-confirmer.js";
import { PlanDirectory } from "../../dist/codex/channel/plan.js";
import { JournaledRun } from "../../dist/codex/host/journaled-run.js";
import { until } from "../support/processes.js";
import { Scratch, useScratch } from "../support/scratch.js";

/** Several of the host's polls. */
const SETTLE_MS = 30;

describe("an answer of Codex's in a run with a journal", () => {
  const scratch = useScratch();
  let plan, ping, interruption, confirmer, given;

  beforeEach(() => {
    plan = new PlanDirectory(new Scratch(scratch.root).root);
    plan.write({});
    ping = Promise.withResolvers();
    interruption = new AbortController();
    confirmer = new AnswerConfirmer(plan, () => ping.promise);
    given = [];
    const run = new JournaledRun({}, {}, plan, ({ count }) =>
      confirmer.confirm(count, interruption.signal),
    );
    const tools = run.guard({ callTool: (call) => call.reject("aborted") });
    tools.callTool({ tool: { name: "exec_command" }, reject: (text) => given.push(text) });
  });
  afterEach(() => plan.cancel());

  it("is held until Codex has answered a ping after it", async () => {
    await sleep(SETTLE_MS);
    assert.deepEqual(given, []);
    ping.resolve();
    await until(() => given.length > 0);
    assert.deepEqual(given, ["aborted"]);
  });

  it("is dropped if the ping fails", async () => {
    ping.reject(new Error("gone"));
    await sleep(SETTLE_MS);
    assert.deepEqual(given, []);
    assert.equal(confirmer.failure.reason.code, "outcome_unknown");
  });

  it("is dropped if the run is interrupted meanwhile", async () => {
    interruption.abort();
    ping.resolve();
    await sleep(SETTLE_MS);
    assert.deepEqual(given, []);
  });
});
