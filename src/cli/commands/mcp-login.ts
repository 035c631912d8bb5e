import type { Command } from "commander";
import { messageOf } from "../../contract/errors.js";
import { logIn } from "../../mcp/client/login.js";
import { readMcpConfig } from "../../mcp/config/read.js";
import { nearestNames } from "../../plumbing/nearest.js";
import { Exit, say, UsageError, warn } from "../exit.js";
import { interruption } from "../running/console-run.js";

interface Flags {
  mcp?: string;
  scope?: string;
  clientId?: string;
  port?: number;
}

const LOGIN_MS = 600_000;

export default async function (name: string, _own: unknown, command: Command): Promise<number> {
  // Commander gives `--mcp` to the parent command, which has it too.
  const { mcp, scope, clientId, port = 0 } = command.optsWithGlobals<Flags>();
  if (mcp === undefined) throw new UsageError("--mcp FILE is required");
  const servers = readMcpConfig(mcp, true);
  const server = servers.get(name);
  if (!server) {
    const advice = nearestNames(name, [...servers.keys()]);
    throw new UsageError(`${mcp} has no enabled server ${JSON.stringify(name)}. ${advice}`);
  }
  if (!("url" in server)) throw new UsageError("only a server that has a URL takes a login");
  if (new Headers(Object(server.headers)).has("authorization")) {
    throw new UsageError(
      "this server's entry has an Authorization header, which a login would not replace",
    );
  }
  const secret = process.env.SEALRUN_MCP_CLIENT_SECRET;
  const path = await logIn(server, {
    client: clientId
      ? { client_id: clientId, ...(secret && { client_secret: secret }) }
      : undefined,
    scope,
    port,
    signal: AbortSignal.any([interruption(), AbortSignal.timeout(LOGIN_MS)]),
    show(address) {
      warn("to log in, open this address in a browser on this machine:");
      say(address.href);
    },
  }).catch((error: unknown) => {
    throw new Error(`the login to ${JSON.stringify(name)} failed: ${messageOf(error)}`);
  });
  warn(`logged in. To log out, remove ${path}`);
  return Exit.completed;
}
