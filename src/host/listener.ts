import { once } from "node:events";
import type { Server } from "node:net";
import type { HostSettings } from "../config/settings.js";
import { readTokenFile } from "../config/token-file.js";
import { messageOf, SealrunError } from "../contract/errors.js";
import { isLoopback, type NetworkAddress } from "./address.js";
import type { Service } from "./service.js";
import { bearerCheck } from "./token.js";

export interface ListenerContext {
  service: Service;
  sendDuration: boolean;
  mayUseReferences: (authorization: string | undefined) => boolean;
  connectionFailed: (error: unknown) => void;
}

/** Resolves, once it is listening, to the server and the URL that clients should use. */
export async function listen(
  service: Service,
  { protocol, ip, port }: NetworkAddress,
  { tokenFile, sendDuration }: HostSettings,
): Promise<{ server: Server; url: string }> {
  if (!isLoopback(ip)) {
    throw new SealrunError(
      "invalid_settings",
      `${ip} is not a loopback address, and the host has no TLS`,
    );
  }
  if (service.servesReferences && tokenFile === undefined) {
    throw new SealrunError(
      "invalid_settings",
      "a listener with --root needs --token-file, even on loopback",
    );
  }
  const hasToken = tokenFile === undefined ? () => false : bearerCheck(readTokenFile(tokenFile));
  const context: ListenerContext = {
    service,
    sendDuration,
    mayUseReferences: (authorization) => service.servesReferences && hasToken(authorization),
    connectionFailed: (error) => console.error(`dropped a connection: ${messageOf(error)}`),
  };
  const server =
    protocol === "ws"
      ? (await import("./framed/websocket.js")).createWebSocketServer(context)
      : (await import("./grpc/server.js")).createGrpcListener(context);
  await once(server.listen(port, ip), "listening");
  const bound = server.address();
  const host = ip.includes(":") ? `[${ip}]` : ip;
  const scheme = protocol === "ws" ? "ws" : "http";
  return { server, url: `${scheme}://${host}:${typeof bound === "object" ? bound?.port : port}` };
}
