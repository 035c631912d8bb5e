import assert from "node:assert/strict";
import { createRuntime } from "sealrun";
import { connectMcp } from "sealrun/mcp";
import { CLI } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";

describe("sealrun's MCP client, on sealrun's MCP server", () => {
  const scratch = useScratch();

  it("lets a model's code call a served program", async () => {
    const input = { type: "object", properties: { n: { type: "number" } } };
    const program = scratch.programOf({ "job.mjs": 'text(2 * load("input").n)' }, { input });
    const file = scratch.write("job.json", JSON.stringify(program));
    const jobs = { command: process.execPath, args: [CLI, "mcp", file, "--root", scratch.root] };
    await using mcp = await connectMcp({ mcpServers: { jobs } });
    await using runtime = createRuntime({ tools: mcp.tools });
    const { value } = await runtime.runCode("await tools.mcp__jobs__job({ n: 2 })");
    assert.equal(value.content[0].text, "4");
    assert.equal(value.structuredContent.attestation.parserInputBytes, program.files[0].byteCount);
  });
});
