// The files of deploy/, with only their addresses and paths replaced.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT, freePort, start } from "../support/processes.js";

export function shipped(name, replacements) {
  return Object.entries(replacements).reduce(
    (text, [from, to]) => (assert.ok(text.includes(from), from), text.replaceAll(from, to)),
    readFileSync(join(CHECKOUT, "deploy", name), "utf8"),
  );
}

export async function startBalancer(scratch, hosts) {
  const port = await freePort();
  const config = shipped("haproxy.cfg", {
    "/etc/sealrun": scratch.root,
    ":7443": `127.0.0.1:${port}`,
    "192.0.2.1:7070": `127.0.0.1:${hosts[0].port}`,
    "192.0.2.2:7070": `127.0.0.1:${hosts[1].port}`,
    "maxconn 4096": "maxconn 100",
  });
  const { child, printed, done } = start("/usr/sbin/haproxy", [
    "-db",
    "-f",
    scratch.write("haproxy.cfg", config),
  ]);
  return { port, printed, [Symbol.asyncDispose]: () => (child.kill(), done) };
}
