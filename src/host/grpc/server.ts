// gRPC's HTTP/2 server, on a pair of pipes or a TCP listener.
import { createServer, type Http2Server } from "node:http2";
import type { Socket } from "node:net";
import type { Readable, Writable } from "node:stream";
import type { NetworkCaller } from "../caller.js";
import { isHttp2Preface, peekFirstBytes } from "../peek.js";
import { plainServer } from "../plain-http.js";
import { OPERATOR, type Service } from "../service.js";
import { Call } from "./call.js";
import { serveHealth } from "./health.js";
import { joinPipes } from "./pipes.js";
import { Router } from "./router.js";

const WINDOW_BYTES = 4 * 2 ** 20;
/** Further calls wait in the client. */
const MAX_CALLS_PER_CONNECTION = 16_384;
/** Each request holds memory, so a connection that has not been let in is dropped past this many. */
const MAX_STRANGER_REQUESTS = 16;

function createGrpcServer(maxConcurrentStreams?: number): Http2Server {
  const server = createServer({
    settings: { initialWindowSize: WINDOW_BYTES, maxFrameSize: 2 ** 20, maxConcurrentStreams },
    // Past this many unsent megabytes a connection's new calls are refused.
    maxSessionMemory: 256,
    // Codex resets every call that it has finished with, which nghttp2 takes for an attack.
    streamResetBurst: Number.MAX_SAFE_INTEGER,
    streamResetRate: Number.MAX_SAFE_INTEGER,
  });
  return server.on("session", (session) => session.setLocalWindowSize(4 * WINDOW_BYTES));
}

/** Serves one connection to its end. Whoever holds the pipes is trusted. */
export function serveGrpc(service: Service, input: Readable, output: Writable): Promise<void> {
  const caller = { service, admit: () => true, clientOf: () => OPERATOR };
  const router = new Router();
  const server = createGrpcServer().on("stream", (stream, headers) => {
    const call = new Call(stream, headers, caller);
    if (call.requireGrpc()) router.route(call);
  });
  return new Promise((resolve) => {
    input.on("end", resolve);
    server.on("session", (session) => session.on("close", resolve));
    const pipes = joinPipes(input, output).on("error", () => resolve());
    server.emit("connection", pipes);
  });
}

function serveHttp2(router: Router, socket: Socket, caller: NetworkCaller): void {
  const server = createGrpcServer(MAX_CALLS_PER_CONNECTION);
  server.on("sessionError", (error) => caller.failed(error));
  let requests = 0;
  server.on("stream", (stream, headers) => {
    const call = new Call(stream, headers, caller);
    if (++requests > MAX_STRANGER_REQUESTS && !caller.isAdmitted()) {
      return stream.session?.destroy();
    }
    const reply = caller.endpoint({ method: headers[":method"], url: headers[":path"], headers });
    if (reply) {
      stream.resume(); // A body would be kept for as long as the reply takes.
      void reply.then((plain) => call.answerPlainly(plain));
    } else if (call.requireGrpc() && !serveHealth(call, caller)) router.route(call);
  });
  server.emit("connection", socket);
}

/** Returns the function that serves one connection. A session can be used from any of them. */
export function grpcSocketServer() {
  const router = new Router();
  return async (socket: Socket, caller: NetworkCaller): Promise<void> => {
    // Health checks may come as HTTP/1.1, which cleartext HTTP/2 has no way to negotiate.
    const bytes = await peekFirstBytes(socket);
    if (!bytes) socket.destroy();
    else if (isHttp2Preface(bytes)) serveHttp2(router, socket, caller);
    else plainServer(caller, () => 505).emit("connection", socket);
  };
}
