// A short run of `npm run soak -- --only kills`, and proof that its judge can fail.
import assert from "node:assert/strict";
import { killAndResume } from "../../scripts/soak/kills.js";

describe("a journaled job that is killed at random moments", function () {
  this.timeout(300_000);

  it("has each effect once, when its doubts are settled from the ledger", async () => {
    const { faults, killedResumes, doubts } = await killAndResume(30);
    assert.deepEqual(faults, []);
    assert.ok(killedResumes > 0 && Object.keys(doubts).length > 0);
  });

  it("has each effect once in PostgreSQL too, where two processes race for each attempt", async () => {
    const { faults, killedResumes, beaten } = await killAndResume(20, { inDatabase: true });
    assert.deepEqual(faults, []);
    assert.ok(killedResumes > 0 && beaten > 0);
  });

  for (const [policy, mistake, fault] of [
    ["again", "repeating an effect, if every doubt is called again", /happened [2-9] times/],
    ["assume", "skipping an effect, if every doubt is taken as done", /happened 0 times/],
  ]) {
    it(`is caught ${mistake}`, async () => {
      // Only some kills fall where the policy is wrong.
      let faults = "";
      for (let tries = 0; tries < 10 && !fault.test(faults); tries++) {
        faults = (await killAndResume(8, { policy })).faults.join();
      }
      assert.match(faults, fault);
    });
  }
});
