import assert from "node:assert/strict";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:net";
import { connect } from "sealrun/client";
import { HOST, hostOn, TRANSPORTS } from "../support/hosts.js";
import { freePort, isAlive, until } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";

/** A host that can be killed, and then is there again at the same address. */
async function restartable(transport, scratch) {
  if (transport.listen.includes("stdio")) {
    const pidFile = scratch.path("pid");
    const command = ["-c", 'echo $$ > "$0"; exec "$@"', pidFile, process.execPath, HOST];
    const args = [...command, "--listen", transport.listen];
    async function kill() {
      const pid = Number(fs.readFileSync(pidFile, "utf8"));
      process.kill(pid, "SIGKILL");
      await until(() => !isAlive(pid));
    }
    const target = { command: "sh", args, protocol: transport.protocol };
    return { target, kill, restart() {}, [Symbol.dispose]() {} };
  }
  const port = await freePort();
  const fixed = { ...transport, listen: transport.listen.replace(/0$/, port) };
  let host = await hostOn(fixed, scratch);
  return {
    ...host,
    address: { host: "127.0.0.1", port },
    kill: () => host.stop(),
    restart: async () => (host = await hostOn(fixed, scratch)),
    [Symbol.asyncDispose]: () => host.stop(),
  };
}

for (const transport of TRANSPORTS) {
  describe(`a client whose host restarts, over ${transport.name}`, () => {
    const scratch = useScratch();

    it("connects again for its next runs, and never repeats the one that was lost", async () => {
      await using server = await restartable(transport, scratch);
      let effects = 0;
      const tools = { act: () => ++effects, crash: () => server.kill() };
      await using host = await connect(server.target, { token: server.token, tools });
      const session = host.openRawSession();
      await session.run("store('a', 1)");
      const lost = host.runCode("await tools.act(); await tools.crash(); await tools.act()");
      await assert.rejects(lost, { code: "outcome_unknown" });
      await server.restart();
      const runs = ["a", "b", undefined].map((tenant) => host.runCode("tools.act()", { tenant }));
      const values = (await Promise.all(runs)).map(({ value }) => value);
      assert.deepEqual(new Set(values), new Set([2, 3, 4]));
      // Its store went with the first host.
      await assert.rejects(session.run("tools.act()"), { code: "host_failure" });

      await server.kill();
      await server.restart();
      assert.equal((await host.runCode("tools.act()")).value, 5);
    });

    if (transport.listen.includes("stdio")) return;
    it("obeys a signal while the host says nothing", async () => {
      await using server = await restartable(transport, scratch);
      await using host = await connect(server.target, { token: server.token });
      await server.kill();
      await assert.rejects(host.runCode("1"), { code: "host_failure" });
      const sockets = [];
      const silent = createServer((socket) => sockets.push(socket));
      await once(silent.listen(server.address), "listening");
      const { category } = await host.runCode("1", { signal: AbortSignal.timeout(100) });
      assert.deepEqual([category, sockets.some(({ closed }) => closed)], ["cancelled", false]);
      for (const socket of sockets) socket.destroy();
      silent.close();
    });

    it("fails clearly while the host is down, and works once it is back", async () => {
      await using server = await restartable(transport, scratch);
      await using host = await connect(server.target, { token: server.token });
      await server.kill();
      for (let tries = 0; tries < 3; tries++) {
        await assert.rejects(host.runCode("1"), { code: "host_failure" });
      }
      await server.restart();
      assert.equal((await host.runCode("1")).value, 1);
    });
  });
}
