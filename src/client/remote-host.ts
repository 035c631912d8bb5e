// A connection to a host, and the bare sessions on it.
import type { Mode, SessionBackend } from "../contract/cell.js";
import { messageOf, SealrunError } from "../contract/errors.js";
import { refuseUnknownOptions } from "../contract/schema.js";
import { dialStdio, dialWebSocket } from "./frame-channels.js";
import { connectFramed } from "./framed.js";
import { RemoteSession } from "./remote-session.js";
import type { Connection } from "./wire.js";

export interface HostCommand {
  command: string;
  args?: readonly string[] | undefined;
  /** What the host speaks on its stdio when it is given these arguments. */
  protocol: "framed" | "grpc";
}

/** A `ws://`, `grpc://` or `http://` URL, or a host to start. */
export type Target = string | URL | HostCommand;

export class RemoteHost {
  readonly #connection: Connection;
  readonly #sessions = new Set<RemoteSession>();
  #closing: Promise<void> | undefined;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  openSession(mode: Mode, storeJson?: string): SessionBackend {
    if (this.#closing) throw new SealrunError("closed", "the connection is closed");
    const session = new RemoteSession(this.#connection, mode, storeJson, () => {
      this.#sessions.delete(session);
    });
    this.#sessions.add(session);
    return session;
  }

  close(): Promise<void> {
    this.#closing ??= Promise.all([...this.#sessions].map((session) => session.close())).then(() =>
      this.#connection.close(),
    );
    return this.#closing;
  }
}

export async function connectRemote(target: Target, token?: string): Promise<RemoteHost> {
  if (token !== undefined && !/^[!-~]+$/.test(token)) {
    throw new SealrunError("invalid_settings", "a token must be printable ASCII, with no spaces");
  }
  const isUrl = typeof target === "string" || target instanceof URL;
  const connecting = isUrl ? dialUrl(hostUrl(target), token) : spawnHost(hostCommand(target));
  try {
    return new RemoteHost(await connecting);
  } catch (cause) {
    const message = `cannot connect to the host (${messageOf(cause).trim()})`;
    throw new SealrunError("host_failure", message, { cause });
  }
}

function hostUrl(target: string | URL): URL {
  const url = URL.parse(String(target));
  const isBare = url?.href.replace(/\/$/, "") === `${url?.protocol}//${url?.host}`;
  if (url?.host && isBare && ["ws:", "grpc:", "http:"].includes(url.protocol)) return url;
  const message = "a host's URL must be ws://HOST:PORT, grpc://HOST:PORT or http://HOST:PORT";
  throw new SealrunError("invalid_settings", message);
}

function hostCommand(target: HostCommand): HostCommand {
  refuseUnknownOptions(target, ["command", "args", "protocol"]);
  if (["framed", "grpc"].includes(target.protocol)) return target;
  throw new SealrunError("invalid_settings", 'a host\'s protocol must be "framed" or "grpc"');
}

const loadGrpc = () => Promise.all([import("./grpc.js"), import("./grpc-channel.js")]);

async function dialUrl(url: URL, token: string | undefined): Promise<Connection> {
  if (url.protocol === "ws:")
    return connectFramed((listener) => dialWebSocket(url, token, listener));
  const [{ connectGrpc }, { GrpcChannel }] = await loadGrpc();
  return connectGrpc(new GrpcChannel(`dns:${url.hostname}:${url.port || 80}`, token));
}

async function spawnHost(target: HostCommand): Promise<Connection> {
  if (target.protocol === "framed") return connectFramed((listener) => dialStdio(target, listener));
  const [{ connectGrpc }, { channelToChild }] = await loadGrpc();
  return connectGrpc(await channelToChild(target));
}
