// A host that speaks framed JSON on its stdio, through the client's bare backend.
import { Connections } from "../../dist/client/connections.js";
import { dialStdio } from "../../dist/client/frame-channels.js";
import { connectFramed as shakeHands } from "../../dist/client/framed.js";
import { RemoteHost } from "../../dist/client/remote-host.js";
import { ECHO, echoes, PATIENCE_MS, textOf } from "./cell.js";

const tools = [{ name: ECHO, description: "", wireName: { name: ECHO }, kind: "function" }];
const delegate = {
  started() {},
  callTool(call) {
    echoes.count++;
    call.resolve(call.inputJson);
  },
  cancelTool() {},
  notify() {},
  closed() {},
};

export async function connectFramed({ command, args }) {
  // Requiring nothing, since a rejected hello would have the host started a second time.
  const dial = () => shakeHands((listener) => dialStdio({ command, args }, listener), []);
  const host = new RemoteHost(new Connections(dial, await dial()));
  return {
    openSession() {
      const session = host.openSession("raw");
      const execute = (text) => session.execute({ text, tools, yieldMs: PATIENCE_MS }, delegate);
      return {
        execute,
        wait: (cellId) => session.wait(cellId, { yieldMs: 0 }),
        run: async (program) => textOf(await execute(program)),
      };
    },
    [Symbol.asyncDispose]: () => host.close(),
  };
}
