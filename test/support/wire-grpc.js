// A gRPC client that shares only the .proto files with the host. Messages are in protobuf's JSON form.
import { once } from "node:events";
import { createServer } from "node:net";
import { fromBinary, fromJson, toBinary, toJson } from "@bufbuild/protobuf";
import { Client, credentials, Metadata } from "@grpc/grpc-js";
import { CodeModeHost } from "../../dist/generated/code_mode_pb.js";
import { ReferenceHost } from "../../dist/generated/reference_pb.js";
import { ReferenceVersions } from "../../dist/generated/reference_versions_pb.js";
import { Scratch } from "./scratch.js";
import { Inbox, listen, spawnHost } from "./wire.js";

export const RPC = {
  ...CodeModeHost.method,
  openReference: ReferenceHost.method.openSession,
  executeReference: ReferenceHost.method.execute,
  listVersions: ReferenceVersions.method.list,
};

export const ECHO = { name: "echo", toolName: { name: "echo" }, kind: "TOOL_KIND_FUNCTION" };

export const encode = (schema, message) => Buffer.from(toBinary(schema, fromJson(schema, message)));

export function connect(target, headers = {}) {
  const client = new Client(target.replace("http://", ""), credentials.createInsecure(), {
    "grpc.max_receive_message_length": -1,
    "grpc.use_local_subchannel_pool": 1,
    "grpc.enable_http_proxy": 0,
    "grpc.enable_retries": 0,
  });

  /** On the wire a unary call is a stream of one. `request` is a message or its bytes. */
  function start({ parent, name, input, output }, request = {}) {
    const stream = client.makeServerStreamRequest(
      `/${parent.typeName}/${name}`,
      (message) => (Buffer.isBuffer(message) ? message : encode(input, message)),
      (bytes) => toJson(output, fromBinary(output, bytes)),
      request,
      Metadata.fromHttp2Headers(headers),
    );
    const inbox = new Inbox();
    const event = (type) => new Promise((resolve) => stream.once(type, resolve));
    stream.on("data", (message) => inbox.add(message)).on("error", () => {});
    const ended = Promise.all([event("status"), Promise.race([event("end"), event("error")])]);
    const done = ended.then(([{ code, details }]) => {
      inbox.end();
      return code === 0 ? (inbox.all.at(-1) ?? {}) : { code, details };
    });
    return Object.assign(inbox, { stream, done, headers: event("metadata") });
  }

  /** Resolves to the last message, or to the failure's `code` and `details`. */
  const call = (method, request) => start(method, request).done;

  async function open(request, method = RPC.openSession) {
    const events = start(method, request);
    const { opened } = await events.find(() => true);
    const { sessionId } = opened;
    const session = {
      id: sessionId,
      opened,
      events,
      start: (rpc, fields) => start(rpc, { sessionId, ...fields }),
      call: (rpc, fields) => session.start(rpc, fields).done,
      execution: (fields) => ({
        sessionId,
        executionId: crypto.randomUUID(),
        toolCallId: "call",
        enabledTools: [ECHO],
        yieldTimeMs: 60_000,
        ...fields,
      }),
      execute: (fields, rpc = RPC.execute) => start(rpc, session.execution(fields)),
      run: (fields, rpc) => session.execute(fields, rpc).done,
      wait: (cellId, waitId, yieldTimeMs = 60_000) =>
        session.start(RPC.wait, { cellId, waitId, yieldTimeMs }),
      complete: ({ invocationId }, outputJson) =>
        session.call(RPC.completeToolCall, { invocationId, succeeded: { outputJson } }),
      async subscribe(fields) {
        const calls = session.start(RPC.subscribeToToolCalls, fields);
        await calls.headers;
        return calls;
      },
      close: () => session.call(RPC.closeSession),
    };
    return session;
  }

  return { start, call, open, [Symbol.dispose]: () => client.close() };
}

function withHost(host, client, cleanUp = () => {}) {
  async function stop() {
    client[Symbol.dispose]();
    await host.stop();
    cleanUp();
  }
  return { ...host, ...client, stop, [Symbol.asyncDispose]: stop };
}

export async function overTcp(args) {
  const host = await listen("grpc", args);
  return withHost(host, connect(host.url));
}

/** grpc-js dials only sockets, so a Unix socket stands in front of the host's pipes. */
export async function overStdio(args = [], listenArgs = ["--listen", "grpc+stdio://"]) {
  const scratch = new Scratch();
  const host = spawnHost([...listenArgs, ...args]);
  const bridge = createServer((socket) => {
    socket.on("error", () => {}).pipe(host.child.stdin);
    host.child.stdout.pipe(socket);
    void host.exited.then(() => socket.destroy());
  });
  await once(bridge.listen(scratch.path("host")), "listening");
  return withHost(host, connect(`unix:${scratch.path("host")}`), () => {
    bridge.close();
    scratch.remove();
  });
}
