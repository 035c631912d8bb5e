// The hosts to compare, and how to start each.
import { join } from "node:path";
import { RELEASES } from "../../test/support/interop/releases.js";
import { inTime } from "../measure.js";
import { connectFramed } from "./framed.js";
import { connectGrpc } from "./grpc.js";

const OUR_HOST = join(import.meta.dirname, "../../dist/cli/sealrun-host.js");
const DRIVERS = { framed: connectFramed, grpc: connectGrpc };

export const OURS = RELEASES.map(({ protocol, hostArgs }) => ({
  name: `sealrun (${protocol})`,
  protocol,
  command: process.execPath,
  args: [OUR_HOST, "--require-confinement", ...hostArgs],
}));

export const STOCK = RELEASES.map(({ version, protocol, host, hostArgs }) => ({
  name: `stock ${version}`,
  protocol,
  command: host,
  args: hostArgs,
}));

export const connect = (host) => DRIVERS[host.protocol](host);

/** Finds which protocol a command speaks. The line is split at spaces, and no shell sees it. */
export async function identify(commandLine) {
  const [command, ...args] = commandLine.trim().split(/\s+/);
  const failures = [];
  for (const protocol of Object.keys(DRIVERS)) {
    const host = { name: `your host (${protocol})`, protocol, command, args };
    try {
      await using connection = await inTime(connect(host));
      await inTime(connection.openSession());
      return host;
    } catch (error) {
      failures.push(`${protocol}: ${error.message}`);
    }
  }
  throw new Error(`"${commandLine}" speaks neither protocol (${failures.join("; ")})`);
}
