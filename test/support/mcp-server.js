// A stdio MCP server with no SDK, so that it can misbehave. Its arguments name its faults.
// It appends its pid, then each message that it gets, to the file $LOG.
import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const has = (fault) => process.argv.includes(fault);
const log = (entry) =>
  process.env.LOG && appendFileSync(process.env.LOG, `${JSON.stringify(entry)}\n`);
const NAMES = ["echo", "reply", "throw", "hang", "die", "where"];
const tools = JSON.parse(process.env.TOOLS ?? JSON.stringify(NAMES)).map((tool) =>
  typeof tool === "string"
    ? { name: tool, description: `Does ${tool}.`, inputSchema: { type: "object" } }
    : tool,
);
const asText = (value) => ({
  result: { content: [{ type: "text", text: JSON.stringify(value) }] },
});

function list(cursor = "0") {
  if (has("endless")) return { tools: [], nextCursor: `${cursor}.` };
  if (has("circular")) return { tools: [], nextCursor: "again" };
  if (has("nulls")) return { tools, nextCursor: null };
  const next = Number(cursor) + 2;
  return {
    tools: tools.slice(next - 2, next),
    ...(next < tools.length && { nextCursor: `${next}` }),
  };
}

function call({ name, arguments: input }) {
  if (name === "die") process.exit(1);
  if (name === "hang") return undefined;
  if (name === "reply") return { result: input };
  if (name === "throw") return { error: { code: -32603, message: "out of order" } };
  if (name === "where") {
    return asText({ cwd: process.cwd(), args: process.argv.slice(2), env: process.env });
  }
  return asText({ name, input });
}

function answer({ method, params }) {
  if (method === "tools/list") return { result: list(params?.cursor) };
  if (method === "tools/call") return call(params);
  if (method !== "initialize") return { error: { code: -32601, message: "no such method" } };
  if (has("mute")) return undefined;
  const capabilities = has("toolless") ? {} : { tools: {} };
  const serverInfo = { name: "test", version: "1" };
  return { result: { protocolVersion: params.protocolVersion, capabilities, serverInfo } };
}

if (has("stubborn")) {
  process.on("SIGTERM", () => {});
  setInterval(() => {}, 1000);
}
log({ pid: process.pid });
if (has("noisy")) console.error("a server's complaint");
if (has("stillborn")) process.exit(1);
let count = 0;
for await (const line of createInterface({ input: process.stdin })) {
  const message = JSON.parse(line);
  log(message);
  if (message.params?.name === "print") {
    // Writes each piece as it is, with the call's id for ID. A number is a pause.
    for (const piece of message.params.arguments.pieces) {
      if (typeof piece === "number") await sleep(piece);
      else process.stdout.write(piece.replaceAll("ID", message.id));
    }
    continue;
  }
  if (message.params?.name === "increment") {
    // Calls that overlap read the same count.
    const next = count + 1;
    const send = () =>
      console.log(JSON.stringify({ jsonrpc: "2.0", id: message.id, ...asText((count = next)) }));
    setTimeout(send, 200);
    continue;
  }
  if (has("answers-notifications") && message.id === undefined) {
    console.log('{"jsonrpc":"2.0","id":null,"error":{"code":-32601,"message":"no such method"}}');
    await sleep(800);
  }
  const reply = message.id === undefined ? undefined : answer(message);
  if (reply) console.log(JSON.stringify({ jsonrpc: "2.0", id: message.id, ...reply }));
}
