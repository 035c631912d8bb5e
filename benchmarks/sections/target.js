// The exec-server's requests over ssh, against a bare command on a multiplexed connection.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { base64, ExecClient } from "../../test/support/interop/exec-client.js";
import { Sshd } from "../../test/support/interop/sshd.js";
import { start } from "../../test/support/processes.js";
import { row, timed } from "../measure.js";

const CONTENT = base64("x".repeat(1000));

/** Passes TCP on to a port, as a network with this round trip would. */
async function distantPort(port, roundTripMs) {
  const carry = (from, to) => {
    const later = (act) => (roundTripMs > 0 ? setTimeout(() => act(), roundTripMs / 2) : act());
    from.setNoDelay().on("error", () => {});
    from
      .on("data", (chunk) => later(() => to.write(chunk)))
      .on("close", () => later(() => to.destroy()));
  };
  const server = createServer((near) => {
    const far = connect(port, "127.0.0.1");
    carry(near, far);
    carry(far, near);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return server.address().port;
}

function requestsOf(client) {
  const path = client.uri("file");
  const write = (sandbox) => async () =>
    JSON.stringify(await client.call("fs/writeFile", { path, dataBase64: CONTENT, sandbox }));
  return [
    timed(
      "metadata",
      "1000",
      async () => `${(await client.call("fs/getMetadata", { path })).size}`,
    ),
    timed(
      "read 1 KB",
      CONTENT,
      async () => (await client.call("fs/readFile", { path })).dataBase64,
    ),
    timed("write 1 KB", "{}", write()),
    timed("write 1 KB, sandboxed", "{}", write(client.sandbox("workspace-write"))),
  ];
}

export async function* target(bench) {
  const links = [0, 50].map((ms) => ({ name: `round trip of ${ms} ms`, ms, samples: 20 }));
  for (const link of bench.select(links)) {
    await using sshd = await new Sshd("/var/tmp").start();
    writeFileSync(sshd.file("file"), CONTENT, "base64");
    const port = await distantPort(sshd.port, link.ms);
    const url = sshd.url.replace("box", `box:${port}`);
    await using client = await ExecClient.ours(
      { url, searchPath: sshd.searchPath },
      sshd.path("bin"),
    ).greet();
    const ssh = async (...args) =>
      `${(await start(sshd.path("bin/ssh"), ["-p", port, "-S", sshd.path("master"), "box", ...args]).done).status}`;
    // With a terminal on its first session, it too is rid of Nagle's algorithm.
    await ssh("-tt", "-M", "-o", "ControlPersist=30", "-E", "/dev/null", "true");
    const bare = timed("ssh true", "0", () => ssh("true"));
    const [baseline, ...results] = await bench.compare(link, [bare, ...requestsOf(client)]);
    for (const result of results) yield row(link.name, result, baseline);
  }
}
