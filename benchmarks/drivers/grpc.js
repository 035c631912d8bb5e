// A host that speaks gRPC on its stdio. HTTP/2 runs straight over the pipes, because grpc-js and
// its relay socket would cost more than the hosts do.
import { connect } from "node:http2";
import { Duplex } from "node:stream";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { startHost } from "../../dist/client/child-host.js";
import { CodeModeHost, ToolKind } from "../../dist/generated/code_mode_pb.js";
import { ECHO, echoes, PATIENCE_MS } from "./cell.js";

const Rpc = CodeModeHost.method;
const PREFIX_BYTES = 5;
const WINDOW_BYTES = 16 << 20;
const enabledTools = [{ name: ECHO, toolName: { name: ECHO }, kind: ToolKind.FUNCTION }];

export async function connectGrpc(command) {
  const { stdin, stdout, ...host } = await startHost(command);
  const client = connect("http://code-mode-host", {
    createConnection: () => joinPipes(stdin, stdout),
    settings: { initialWindowSize: WINDOW_BYTES },
    maxSessionMemory: 256,
  });
  client.on("connect", () => client.setLocalWindowSize(WINDOW_BYTES));
  client.on("error", () => {}); // Every open call reports the loss.
  return {
    openSession: () => openSession(client),
    async [Symbol.asyncDispose]() {
      client.destroy();
      await host.stop();
    },
  };
}

/** A failed write trips an assertion in Node's HTTP/2, so only the end of `stdout` tells of a loss. */
function joinPipes(stdin, stdout) {
  const socket = new Duplex({
    read() {},
    writev(writes, done) {
      stdin.write(Buffer.concat(writes.map(({ chunk }) => chunk)), () => done());
    },
  });
  stdout.on("data", (chunk) => socket.push(chunk)).on("close", () => socket.push(null));
  return socket;
}

async function openSession(client) {
  const lose = (error) => client.destroy(error);
  const sessionId = await new Promise((resolve, reject) => {
    const hear = ({ event }) => event.case === "opened" && resolve(event.value.sessionId);
    call(client, Rpc.openSession, {}, reject, hear);
  });
  const echo = ({ invocationId, inputJson }) => {
    echoes.count++;
    const outcome = { case: "succeeded", value: { outputJson: inputJson } };
    call(client, Rpc.completeToolCall, { sessionId, invocationId, outcome }, lose);
  };
  // Until its headers come, a tool call could find no subscription.
  await new Promise((resolve, reject) => {
    call(client, Rpc.subscribeToToolCalls, { sessionId }, reject, echo).once("response", resolve);
  });

  const common = { sessionId, toolCallId: "bench", enabledTools, yieldTimeMs: BigInt(PATIENCE_MS) };
  let executions = 0;
  return {
    async run(source) {
      const request = { ...common, executionId: String(++executions), source };
      const { state, contentItems } = await new Promise((resolve, reject) => {
        const hear = ({ event }) => event.case === "outcome" && resolve(event.value);
        call(client, Rpc.execute, request, reject, hear);
      });
      if (state.case !== "completed" || state.value.errorText !== undefined) {
        throw new Error(`a cell failed: ${state.value?.errorText ?? state.case}`);
      }
      return contentItems.map(({ item }) => item.value.text).join("");
    },
  };
}

function call(client, method, request, onFailure, onMessage) {
  const stream = client.request({
    ":method": "POST",
    ":path": `/${method.parent.typeName}/${method.name}`,
    "content-type": "application/grpc",
    te: "trailers",
  });
  let ending = {};
  const keep = (headers) => (ending = headers);
  stream.on("response", keep).on("trailers", keep).on("error", onFailure);
  stream.on("close", () => {
    if (ending["grpc-status"] === "0") return;
    onFailure(new Error(`${method.name} failed: ${ending["grpc-message"] ?? "no status came"}`));
  });
  if (onMessage) {
    stream.on(
      "data",
      splitter((bytes) => onMessage(fromBinary(method.output, bytes))),
    );
  } else stream.resume();

  const body = toBinary(method.input, create(method.input, request));
  const prefix = Buffer.alloc(PREFIX_BYTES);
  prefix.writeUInt32BE(body.length, 1);
  return stream.end(Buffer.concat([prefix, body]));
}

/** Cuts a stream into messages. The chunks of a large one are joined once, when it is whole. */
function splitter(onMessage) {
  let chunks = [];
  let held = 0;
  let needed = PREFIX_BYTES;
  return (chunk) => {
    chunks.push(chunk);
    held += chunk.length;
    if (held < needed) return;
    let rest = chunks.length === 1 ? chunk : Buffer.concat(chunks);
    for (;;) {
      needed = PREFIX_BYTES + (rest.length < PREFIX_BYTES ? 0 : rest.readUInt32BE(1));
      if (rest.length < needed) break;
      onMessage(rest.subarray(PREFIX_BYTES, needed));
      rest = rest.subarray(needed);
    }
    chunks = rest.length > 0 ? [rest] : [];
    held = rest.length;
  };
}
