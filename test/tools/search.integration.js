import assert from "node:assert/strict";
import { createRuntime } from "sealrun";
import { createCodeTool } from "sealrun/ai";
import { realTools } from "../support/real-tools.js";
import { HELD_OUT, TUNING } from "./search-queries.js";

const CALL = { toolCallId: "c", messages: [] };

describe("the tools of real servers", () => {
  for (const [set, queries] of Object.entries({ "tuned on": TUNING, "held out": HELD_OUT })) {
    it(`are among the first five for 93% of the queries that were ${set}`, async () => {
      await using runtime = createRuntime({ tools: await realTools() });
      const missed = queries.filter(
        ({ query, right }) =>
          !runtime.searchTools(query).names.some((name) => right.includes(name)),
      );
      assert.ok(
        queries.length >= 25 && missed.length <= 0.07 * queries.length,
        JSON.stringify(missed),
      );
    });
  }

  for (const count of [450, 4500]) {
    it(`take at most 6,000 characters of a prompt, as ${count} tools that the code can find and call`, async () => {
      const tool = createCodeTool({ tools: await realTools(count), toolApproval: {} });
      assert.ok(tool.description.length <= 6000, `${tool.description.length}`);
      assert.match(
        tool.description,
        /tools\.tool_search.*\n- mcp__gitlab\d*__\*, \d+ tools:.* merge /s,
      );
      const code = `const { names, declarations } = await tools.tool_search({ query: "take a screenshot", limit: 1 });
        return [await tools[names[0]]({}), declarations.includes(names[0] + "("), ALL_TOOLS.length]`;
      const { value } = await tool.execute({ code }, CALL);
      assert.deepEqual(value, ["mcp__playwright__browser_take_screenshot", true, count + 1]);
    });
  }

  it("answer a wrong name with the nearest, and keep pinned ones in the prompt", async () => {
    const [tools, pinned] = [await realTools(), ["mcp__github__get_issue"]];
    const tool = createCodeTool({ tools, pinned, toolApproval: {} });
    assert.match(tool.description, /mcp__github__get_issue\(input/);
    const { error } = await tool.execute({ code: "await tools.createPullRequest({})" }, CALL);
    assert.match(error.message, /The nearest are mcp__github__create_pull_request, \w+, \w+\.$/);
    assert.throws(() => createCodeTool({ tools, pinned: ["get_isue"], toolApproval: {} }), {
      message:
        /^the pinned tool "get_isue" does not exist. The nearest are mcp__github__get_issue, \w+, \w+$/,
    });
  });
});
