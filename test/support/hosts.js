// Real hosts on each transport, and mock hosts that say what a test tells them to.
import { once } from "node:events";
import { join } from "node:path";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { Metadata, Server, ServerCredentials } from "@grpc/grpc-js";
import { WebSocketServer } from "ws";
import { connectRemote } from "../../dist/client/remote-host.js";
import { CodeModeHost } from "../../dist/generated/code_mode_pb.js";
import { ReferenceHost } from "../../dist/generated/reference_pb.js";
import { ReferenceVersions } from "../../dist/generated/reference_versions_pb.js";
import { decodeFrame, encodeFrame } from "../../dist/protocol/framing.js";
import { CHECKOUT, start, until } from "./processes.js";
import { VERSION } from "./scratch.js";

export const HOST = join(CHECKOUT, "dist/cli/sealrun-host.js");
export const TOKEN = "0123456789abcdef0123456789abcdef";

export const TRANSPORTS = [
  { name: "framed JSON on stdio", protocol: "framed", listen: "stdio" },
  { name: "gRPC on stdio", protocol: "grpc", listen: "grpc+stdio://" },
  { name: "WebSocket", protocol: "framed", listen: "ws://127.0.0.1:0" },
  { name: "gRPC on TCP", protocol: "grpc", listen: "grpc://127.0.0.1:0" },
];

/** Behaviour is tested in depth on these, one for each protocol, and on the others for their wiring. */
export const STDIO_TRANSPORTS = TRANSPORTS.filter(({ listen }) => listen.includes("stdio"));

/** A `target` for `connect`, with the scratch directory as its root. Call `stop` at the end. */
export async function hostOn({ protocol, listen }, scratch, flags = []) {
  const args = [HOST, "--listen", listen, "--root", scratch.root, ...flags];
  if (listen.includes("stdio")) {
    return { target: { command: process.execPath, args, protocol }, stop: async () => {} };
  }
  const tokenFile = scratch.write("token", `${TOKEN}\n`, 0o600);
  const { child, printed, done } = start(process.execPath, [...args, "--token-file", tokenFile]);
  await until(() => printed.stdout.endsWith("\n") || child.exitCode !== null);
  if (child.exitCode !== null) throw new Error((await done).stderr);
  const stop = (signal = "SIGKILL") => (child.kill(signal), done);
  return { target: printed.stdout.trim(), token: TOKEN, tokenFile, stop };
}

/** A host for the enclosing `describe`. Its `remote` is the client's bare connection to it. */
export function useRemote(transport, scratch) {
  const host = {};
  before(async () => {
    Object.assign(host, await hostOn(transport, scratch));
    host.remote = await connectRemote(host.target, { token: host.token });
  });
  after(async () => {
    await host.remote?.close();
    await host.stop?.();
  });
  return host;
}

/**
 * Both mocks serve `versions` (none: Codex's own host), complete every cell with `attestation`, and
 * keep the program of each in `programs`. With `isMute` they hang up on a cell instead.
 */
export async function mockFramedHost({ versions, attestation, receipt, salts, isMute }) {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  const programs = [];
  server.on("connection", (socket) => {
    const send = (message) => socket.send(encodeFrame(JSON.stringify(message)));
    socket.on("message", (frame) => {
      const { id, request, ...hello } = JSON.parse(decodeFrame(frame));
      const reply = (value, type = "operation/response") =>
        send({ type, id, result: { status: "ok", value } });
      if (!request) return send(greeting(hello, versions));
      const { method, sessionId } = request;
      if (method.endsWith("/open")) return reply({ type: "session/ready", sessionId });
      if (method === "session/shutdown") return reply({ type: "session/closed", sessionId });
      programs.push(request.request.source ?? request.request.reference);
      if (isMute) return socket.terminate();
      reply({ type: "execution/started", cellId: "1" });
      reply(
        { Result: { cell_id: "1", content_items: [], attestation, receipt, salts } },
        "execute/initialResponse",
      );
      send({ type: "cell/closed", sessionId, cellId: "1" });
    });
  });
  await once(server, "listening");
  const target = `ws://127.0.0.1:${server.address().port}`;
  return { target, programs, [Symbol.dispose]: () => server.close() };
}

function greeting({ requiredCapabilities, optionalCapabilities }, referenceVersions) {
  if (requiredCapabilities.length === 0 || referenceVersions?.includes(VERSION)) {
    const served = optionalCapabilities.filter((name) => referenceVersions?.includes(name));
    const capabilities = [...requiredCapabilities, ...served];
    return { type: "connection/ready", selectedVersion: 1, capabilities, referenceVersions };
  }
  const reason = { type: "missingRequiredCapability", capability: VERSION, referenceVersions };
  return { type: "connection/rejected", reason };
}

/** `play`, if given, writes a cell's events in place of the usual ones. */
export async function mockGrpcHost({ versions, attestation, isMute, play = completeCell }) {
  const server = new Server();
  const programs = [];
  const streams = {};
  const openSession = (call) => {
    streams.session = call;
    call.write({ event: { case: "opened", value: { sessionId: "s" } } });
  };
  const execute = (call) => {
    const { source, referenceJson, executionId } = call.request;
    programs.push(source ?? referenceJson);
    if (isMute) return server.forceShutdown();
    return play({ ...streams, execution: call, executionId, attestation });
  };
  const acknowledge = (_call, reply) => reply(null, {});
  serve(server, CodeModeHost, {
    openSession,
    execute,
    subscribeToToolCalls: (call) => (streams.calls = call).sendMetadata(new Metadata()),
    completeToolCall: acknowledge,
    closeSession: acknowledge,
  });
  if (versions) serve(server, ReferenceVersions, { list: (_, reply) => reply(null, { versions }) });
  if (versions?.includes(VERSION)) serve(server, ReferenceHost, { openSession, execute });
  const port = await new Promise((resolve, reject) =>
    server.bindAsync("127.0.0.1:0", ServerCredentials.createInsecure(), (error, bound) =>
      error ? reject(error) : resolve(bound),
    ),
  );
  const target = `grpc://127.0.0.1:${port}`;
  return { target, programs, [Symbol.dispose]: () => server.forceShutdown() };
}

export function completeCell({ session, execution, executionId, attestation, callsMade = 0n }) {
  const cell = { executionId, cellId: "1" };
  const state = { case: "completed", value: {} };
  const outcome = { cellId: "1", state, attestationJson: JSON.stringify(attestation) };
  execution.write({ event: { case: "started", value: cell } });
  execution.write({ event: { case: "outcome", value: outcome } });
  execution.end();
  const closed = { ...cell, finalToolCallSequence: callsMade };
  session.write({ event: { case: "cellClosed", value: closed } });
}

function serve(server, service, handlers) {
  for (const [localName, handler] of Object.entries(handlers)) {
    const { name, input, output, methodKind } = service.method[localName];
    server.register(
      `/${service.typeName}/${name}`,
      handler,
      (reply) => Buffer.from(toBinary(output, create(output, reply))),
      (bytes) => fromBinary(input, bytes),
      methodKind === "unary" ? "unary" : "serverStream",
    );
  }
}
