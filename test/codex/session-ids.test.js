import assert from "node:assert/strict";
import { SessionIds } from "../../dist/codex/host/session-ids.js";

const json = (session_id) => JSON.stringify({ session_id, chars: "y" });

describe("the session ids of a run that is resumed under Codex", () => {
  it("keeps a recorded id from Codex, even once Codex has given it to another command", () => {
    const recorded = [7, 2 ** 30 + 1];
    const ids = new SessionIds(new Set(recorded));
    const standIn = JSON.parse(ids.toProgram(json(7))).session_id;
    assert.ok(!recorded.includes(standIn));
    assert.equal(ids.toProgram(json(7)), json(standIn));
    assert.equal(ids.toCodex(json(standIn)), json(7));
    for (const id of recorded) assert.equal(ids.toCodex(json(id)).outcome, "failed");
  });

  it("leaves every other id alone", () => {
    const ids = new SessionIds(new Set([7]));
    for (const text of [json(8), json(null), '"text"']) {
      assert.deepEqual([ids.toProgram(text), ids.toCodex(text)], [text, text]);
    }
  });
});
