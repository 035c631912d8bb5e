// gRPC's HTTP/2 server, on a pair of pipes or a TCP listener.
import { createServer as createHttp1Server } from "node:http";
import { createServer as createHttp2Server, type Http2Server } from "node:http2";
import { createServer as createTcpServer, type Server } from "node:net";
import type { Readable, Writable } from "node:stream";
import type { ListenerContext } from "../listener.js";
import { isHttp2Preface, peekFirstBytes } from "../peek.js";
import type { Service } from "../service.js";
import { Call } from "./call.js";
import { joinPipes } from "./pipes.js";
import { Router } from "./router.js";

const WINDOW_BYTES = 4 * 2 ** 20;

function createGrpcServer(router: Router): Http2Server {
  const server = createHttp2Server({
    settings: { initialWindowSize: WINDOW_BYTES, maxFrameSize: 2 ** 20 },
    // Past this many unsent megabytes a connection's new calls are refused.
    maxSessionMemory: 256,
    // Codex resets every call that it has finished with, which nghttp2 takes for an attack.
    streamResetBurst: Number.MAX_SAFE_INTEGER,
    streamResetRate: Number.MAX_SAFE_INTEGER,
  });
  server.on("session", (session) => session.setLocalWindowSize(4 * WINDOW_BYTES));
  return server.on("stream", (stream, headers) => {
    const call = new Call(stream, headers);
    const status = plainStatus(headers.origin, headers[":method"], headers[":path"]);
    if (status) stream.respond({ ":status": status }, { endStream: true });
    else router.route(call);
  });
}

function plainStatus(origin?: string, method?: string, path?: string): number | undefined {
  if (origin !== undefined) return 403;
  return method === "GET" && path === "/healthz" ? 200 : undefined;
}

/** Serves one connection to its end. */
export function serveGrpc(service: Service, input: Readable, output: Writable): Promise<void> {
  const server = createGrpcServer(new Router(service, () => service.servesReferences));
  return new Promise((resolve) => {
    input.on("end", resolve);
    server.on("session", (session) => session.on("close", resolve));
    const pipes = joinPipes(input, output).on("error", () => resolve());
    server.emit("connection", pipes);
  });
}

/** Health checks may come as HTTP/1.1, which cleartext HTTP/2 has no way to negotiate. */
export function createGrpcListener(context: ListenerContext): Server {
  const http2 = createGrpcServer(new Router(context.service, context.mayUseReferences));
  const http1 = createHttp1Server(({ headers, method, url }, response) => {
    response
      .writeHead(plainStatus(headers.origin, method, url) ?? 505, { connection: "close" })
      .end();
  });
  http2.on("sessionError", context.connectionFailed);
  return createTcpServer({ noDelay: true }, (socket) => {
    socket.on("error", () => {});
    void peekFirstBytes(socket).then((bytes) => {
      if (bytes) (isHttp2Preface(bytes) ? http2 : http1).emit("connection", socket);
      else socket.destroy();
    });
  });
}
