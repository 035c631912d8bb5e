// A framed JSON client that shares no code with the host.
import assert from "node:assert/strict";
import { once } from "node:events";
import { WebSocket } from "ws";
import { Inbox, spawnHost } from "./wire.js";

export const ECHO = {
  name: "echo",
  tool_name: { name: "echo", namespace: null },
  description: "",
  kind: "function",
  input_schema: null,
  output_schema: null,
};

export function prefix(length) {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32LE(length);
  return bytes;
}

/** Takes a message, its text or its bytes. */
export function frame(message) {
  const isRaw = typeof message === "string" || Buffer.isBuffer(message);
  const body = Buffer.from(isRaw ? message : JSON.stringify(message));
  return Buffer.concat([prefix(body.length), body]);
}

export const hello = (fields) => ({
  type: "connection/hello",
  supportedVersions: [1],
  requiredCapabilities: [],
  optionalCapabilities: [],
  ...fields,
});

export const ok = (value) => ({ status: "ok", value });

class Peer extends Inbox {
  #lastId = 0;

  /** `input` can be paused and resumed. `closed` resolves when the host has hung up. */
  constructor(link) {
    super();
    Object.assign(this, link);
    void link.closed.then(() => this.end());
  }

  send(message) {
    this.write(frame(message));
  }

  greet(fields) {
    this.send(hello(fields));
    return this.find(() => true);
  }

  /** Sends a request, and returns its id. */
  ask(method, sessionId, fields) {
    const id = ++this.#lastId;
    this.send({ type: "operation/request", id, request: { method, sessionId, ...fields } });
    return id;
  }

  async resultOf(id, type = "operation/response") {
    return (await this.find((message) => message.type === type && message.id === id)).result;
  }

  request(method, sessionId, fields) {
    return this.resultOf(this.ask(method, sessionId, fields));
  }

  async open(fields, method = "session/open") {
    const sessionId = crypto.randomUUID();
    const ready = await this.request(method, sessionId, fields);
    assert.deepEqual(ready, ok({ type: "session/ready", sessionId }));
    return new Session(this, sessionId, method.replace("open", "execute"));
  }

  answer(id, value) {
    this.send({ type: "delegate/response", id, result: ok(value) });
  }
}

class Session {
  constructor(peer, id, executeMethod) {
    Object.assign(this, { peer, id, executeMethod });
  }

  ask(method, fields) {
    return this.peer.ask(method, this.id, fields);
  }

  execute(fields, method = this.executeMethod) {
    const request = { tool_call_id: "call", enabled_tools: [ECHO], yield_time_ms: 60_000 };
    return this.ask(method, { request: { ...request, ...fields } });
  }

  async outcomeOf(id) {
    const started = await this.peer.resultOf(id);
    assert.equal(started.status, "ok", started.message);
    return (await this.peer.resultOf(id, "execute/initialResponse")).value;
  }

  run(fields) {
    return this.outcomeOf(this.execute(fields));
  }

  wait(cellId, yieldMs = 60_000) {
    return this.ask("session/wait", { request: { cell_id: cellId, yield_time_ms: yieldMs } });
  }

  find(type, isWanted = () => true) {
    return this.peer.find((m) => m.type === type && m.sessionId === this.id && isWanted(m));
  }

  shutDown() {
    return this.peer.resultOf(this.ask("session/shutdown"));
  }
}

export function overStdio(args) {
  const host = spawnHost(args);
  const { stdin, stdout } = host.child;
  const write = (bytes) => stdin.write(bytes);
  const peer = new Peer({ ...host, input: stdout, closed: host.exited, write });
  let [chunks, size, needed] = [[], 0, 4];
  stdout.on("data", (chunk) => {
    chunks.push(chunk);
    for (size += chunk.length; size >= needed;) {
      const bytes = chunks.length > 1 ? Buffer.concat(chunks) : chunks[0];
      needed = 4 + bytes.readUInt32LE();
      if (size < needed) return void (chunks = [bytes]);
      peer.add(JSON.parse(bytes.toString("utf8", 4, needed)));
      [chunks, size, needed] = [[bytes.subarray(needed)], size - needed, 4];
    }
  });
  return peer;
}

export async function overWebSocket({ url, pid }, headers) {
  const socket = new WebSocket(url, { headers });
  await once(socket, "open");
  const closed = new Promise((resolve) => socket.on("error", () => {}).on("close", resolve));
  const stop = () => socket.terminate();
  const write = (bytes) => socket.send(bytes);
  const peer = new Peer({ pid, input: socket, closed, write, stop, [Symbol.asyncDispose]: stop });
  socket.on("message", (bytes, isBinary) => {
    assert.ok(isBinary && bytes.readUInt32LE() === bytes.length - 4);
    peer.add(JSON.parse(bytes.toString("utf8", 4)));
  });
  return peer;
}
