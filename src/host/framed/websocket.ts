import { createServer, type IncomingMessage, type Server, STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import { type WebSocket, WebSocketServer } from "ws";
import { MAX_MESSAGE_BYTES, PREFIX_BYTES } from "../../protocol/framing.js";
import { ProtocolError } from "../../protocol/json-text.js";
import { batchWrites, pauseWhileBackedUp, whenDrained } from "../../contract/back-pressure.js";
import type { ListenerContext } from "../listener.js";
import { FramedConnection } from "./connection.js";

function statusOf({ headers, method, url }: IncomingMessage): number {
  // A web page can reach loopback. Browsers send an Origin, and nothing that should be here does.
  if (headers.origin !== undefined) return 403;
  if (url === "/readyz" && method === "GET") return 200;
  return url === "/" ? 400 : 404;
}

export function createWebSocketServer(context: ListenerContext): Server {
  const upgrader = new WebSocketServer({
    noServer: true,
    maxPayload: PREFIX_BYTES + MAX_MESSAGE_BYTES,
  });
  const server = createServer((request, response) => response.writeHead(statusOf(request)).end());
  return server.on("upgrade", (request, socket, head) => {
    if (request.url === "/" && request.headers.origin === undefined) {
      const mayUseReferences = context.mayUseReferences(request.headers.authorization);
      upgrader.handleUpgrade(request, socket, head, (client) =>
        serve(context, client, socket, mayUseReferences),
      );
    } else {
      const status = statusOf(request);
      socket.on("error", () => {});
      socket.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\ncontent-length: 0\r\n\r\n`, () =>
        socket.destroy(),
      );
    }
  });
}

function serve(
  context: ListenerContext,
  client: WebSocket,
  socket: Duplex,
  mayUseReferences: boolean,
): void {
  const write = (frame: Buffer): void => {
    batchWrites(socket);
    client.send(frame);
    pauseWhileBackedUp(socket, client);
  };
  const sink = { write, drained: () => whenDrained(socket) };
  const { service, sendDuration } = context;
  const connection = new FramedConnection(service, sink, { mayUseReferences, sendDuration });
  const drop = (error: unknown): void => {
    context.connectionFailed(error);
    connection.close();
    client.terminate();
  };
  client.on("error", drop).on("close", () => connection.close());
  client.on("message", (data, isBinary) => {
    try {
      if (!isBinary || !Buffer.isBuffer(data)) throw new ProtocolError("a message is not binary");
      connection.receive(data);
      if (connection.isClosed) client.close();
    } catch (error) {
      drop(error);
    }
  });
}
