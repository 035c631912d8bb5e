// Gives a pinned program two tools of the MCP file-system server, and approves only its reading.
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { createRuntime, pin } from "sealrun";
import { connectMcp } from "sealrun/mcp";

const PROGRAM = `
const path = load("path");
const { structuredContent } = await tools.mcp__files__read_text_file({ path });
text(\`\${JSON.parse(structuredContent.content).length} orders\`);
const written = await tools.mcp__files__write_file({ path, content: "[]" });
if (written.isError) content(written.content);
`;

const root = await mkdtemp(join(tmpdir(), "sealrun-mcp-"));
const [program, path] = [join(root, "count.mjs"), join(root, "orders.json")];
await writeFile(program, PROGRAM, { mode: 0o644 });
await writeFile(path, JSON.stringify([{ id: 1 }, { id: 2 }]));

const server = import.meta.resolve("@modelcontextprotocol/server-filesystem/dist/index.js");
await using mcp = await connectMcp(
  { mcpServers: { files: { command: process.execPath, args: [fileURLToPath(server), root] } } },
  {
    allow: ["mcp__files__read_text_file", "mcp__files__write_file"],
    approve: ({ tool }) => tool === "read_text_file",
  },
);
await using runtime = createRuntime({ root, tools: mcp.tools });
const reference = await pin(program, { root });
const { output, attestation } = await runtime.run(reference, { store: { path } });
for (const item of output) console.log(item.text);
console.log(attestation.category);

await rm(root, { recursive: true });
process.exitCode = attestation.category === "completed" ? 0 : 1;
