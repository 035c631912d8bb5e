// The client that @modelcontextprotocol/conformance runs: sealrun's own commands, with `fetch` for a
// browser. It does as a user would, and logs in whenever a command says that it must.
import { writeFileSync } from "node:fs";
import { startCli, until } from "../support/processes.js";
import { Scratch } from "../support/scratch.js";

const CALL_EACH = `for (const { name } of ALL_TOOLS) text(await tools[name](name.endsWith("add_numbers") ? { a: 2, b: 3 } : {}))`;
const MOST_LOGINS = 2;

const scratch = new Scratch();
const { client_id: id, client_secret: secret } = JSON.parse(
  process.env.MCP_CONFORMANCE_CONTEXT ?? "{}",
);
const env = { ...process.env, XDG_STATE_HOME: scratch.root, SEALRUN_MCP_CLIENT_SECRET: secret };
const mcp = ["--mcp", scratch.path("mcp.json")];
writeFileSync(mcp[1], JSON.stringify({ mcpServers: { t: { url: process.argv.at(-1) } } }));

async function logIn(scope) {
  const flags = [...(id ? ["--client-id", id] : []), ...(scope ? ["--scope", scope] : [])];
  const { child, printed, done } = startCli(["mcp", "login", "t", ...mcp, ...flags], { env });
  await until(() => printed.stdout.endsWith("\n") || child.exitCode !== null);
  if (printed.stdout) await fetch(printed.stdout.trim());
  return done;
}

let last;
for (let logins = 0; ; logins++) {
  last = await startCli(["exec", "-", ...mcp], { input: CALL_EACH, env }).done;
  if (logins === MOST_LOGINS || !last.stderr.includes("mcp login")) break;
  last = await logIn(/needs the scope "([^"]+)"/.exec(last.stderr)?.[1]);
  if (last.status !== 0) break;
}
scratch.remove();
console.error(last.stderr);
process.exitCode = last.status;
