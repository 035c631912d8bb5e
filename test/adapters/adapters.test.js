// The wiring of each adapter. The integration suite drives them through their frameworks.
import assert from "node:assert/strict";
import { createRuntime } from "sealrun";
import { createCodeTool } from "sealrun/ai";
import { createSealrunExecutor } from "sealrun/cloudflare";
import { createSealrunDriver } from "sealrun/tanstack";
import { z } from "zod";

const twice = async ({ n }) => 2 * n;

describe("an adapter runs code that calls a tool", () => {
  it("for the AI SDK", async () => {
    await using runtime = createRuntime();
    const tools = { twice: { inputSchema: z.object({ n: z.number() }), execute: twice } };
    const tool = createCodeTool({ runtime, tools, toolApproval: {} });
    const code = "await tools.twice({ n: 2 })";
    assert.equal((await tool.execute({ code }, { toolCallId: "1", messages: [] })).value, 4);
  });

  it("for Cloudflare", async () => {
    await using executor = createSealrunExecutor();
    const ending = await executor.execute("async () => codemode.twice({ n: 2 })", { twice });
    assert.deepEqual(ending, { result: 4, logs: [] });
  });

  it("for TanStack", async () => {
    await using driver = createSealrunDriver();
    const context = await driver.createContext({ bindings: { twice: { execute: twice } } });
    assert.equal((await context.execute("return twice({ n: 2 })")).value, 4);
  });
});
