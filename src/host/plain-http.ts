import { createServer, type IncomingMessage, type Server } from "node:http";
import type { NetworkCaller } from "./caller.js";

/** A health check may offer another upgrade, as `curl --http2` does. It is answered in HTTP/1.1. */
const shouldUpgradeCallback = ({ headers }: IncomingMessage): boolean =>
  headers.upgrade?.toLowerCase() === "websocket";

/** HTTP/1.1 for one connection, which ends with its first reply. */
export function plainServer(
  caller: NetworkCaller,
  otherwise: (request: IncomingMessage) => number,
): Server {
  let requests = 0;
  return createServer({ shouldUpgradeCallback }, async (request, response) => {
    // Node would keep any number of pipelined requests, none of which can be answered.
    if (++requests > 1) return void request.socket.destroy();
    const { status, headers, body } = (await caller.endpoint(request)) ?? {
      status: otherwise(request),
    };
    response.writeHead(status, { ...headers, connection: "close" }).end(body);
  });
}
