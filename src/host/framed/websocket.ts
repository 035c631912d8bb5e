import { type IncomingMessage, STATUS_CODES } from "node:http";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { type WebSocket, WebSocketServer } from "ws";
import { batchWrites, pauseWhileBackedUp, whenDrained } from "../../plumbing/back-pressure.js";
import { ProtocolError } from "../../protocol/errors.js";
import { MAX_MESSAGE_BYTES, PREFIX_BYTES } from "../../protocol/framing.js";
import type { NetworkCaller } from "../caller.js";
import { plainServer } from "../plain-http.js";
import { FramedConnection, type FramedOptions } from "./connection.js";

function upgradeRefusal(
  { url, headers }: IncomingMessage,
  caller: NetworkCaller,
): number | undefined {
  if (headers.origin !== undefined) return 403;
  if (url !== "/") return 404;
  return caller.admit(headers.authorization) ? undefined : 401;
}

/** Returns the function that serves one connection. */
export function webSocketServer(sendDuration: boolean) {
  const upgrader = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    maxPayload: PREFIX_BYTES + MAX_MESSAGE_BYTES,
  });
  return (socket: Socket, caller: NetworkCaller): void => {
    const http = plainServer(caller, ({ url }) => (url === "/" ? 400 : 404));
    http.on("upgrade", (request, _socket, head) => {
      const status = upgradeRefusal(request, caller);
      if (status) {
        const reply = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\ncontent-length: 0\r\n\r\n`;
        return void socket.end(reply, () => socket.destroy());
      }
      const options = { client: caller.clientOf(request.headers.authorization), sendDuration };
      upgrader.handleUpgrade(request, socket, head, (client) =>
        serve(caller, client, socket, options),
      );
    });
    http.emit("connection", socket);
  };
}

function serve(
  caller: NetworkCaller,
  client: WebSocket,
  socket: Duplex,
  options: FramedOptions,
): void {
  const write = (frame: Buffer): void => {
    batchWrites(socket);
    client.send(frame);
    pauseWhileBackedUp(socket, client);
  };
  const sink = { write, drained: () => whenDrained(socket) };
  const connection = new FramedConnection(caller.service, sink, options);
  const drop = (error: unknown): void => {
    caller.failed(error);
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
