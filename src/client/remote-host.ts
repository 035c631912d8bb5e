// A connection to a host, and the bare sessions on it.
import type { Mode, SessionBackend } from "../backend/backend.js";
import { messageOf, SealrunError } from "../contract/errors.js";
import { refuseUnknownOptions } from "../plumbing/schema.js";
import { dialStdio, dialWebSocket } from "./frame-channels.js";
import { connectFramed } from "./framed.js";
import { RemoteSession } from "./remote-session.js";
import type { Connection, Credentials } from "./wire.js";

export interface HostCommand {
  command: string;
  args?: readonly string[] | undefined;
  /** What the host speaks on its stdio when it is given these arguments. */
  protocol: "framed" | "grpc";
}

/** A `ws://`, `grpc://` or `http://` URL, one of those with an `s` for TLS, or a host to start. */
export type HostAddress = string | URL | HostCommand;

const SECURE_SCHEMES = ["wss:", "grpcs:", "https:"];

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

export async function connectRemote(
  target: HostAddress,
  { token, tls }: Credentials = {},
): Promise<RemoteHost> {
  if (token !== undefined && !/^[!-~]+$/.test(token)) {
    throw new SealrunError("invalid_settings", "a token must be printable ASCII, with no spaces");
  }
  const isUrl = typeof target === "string" || target instanceof URL;
  const place = isUrl ? hostUrl(target) : hostCommand(target);
  const isSecure = place instanceof URL && SECURE_SCHEMES.includes(place.protocol);
  refuseUnknownOptions(tls ?? {}, ["ca", "cert", "key"]);
  if (tls && !isSecure) {
    throw new SealrunError(
      "invalid_settings",
      "certificates need a wss://, grpcs:// or https:// URL",
    );
  }
  const connecting =
    place instanceof URL
      ? dialUrl(place, { token, tls: isSecure ? { ...tls } : undefined })
      : spawnHost(place);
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
  if (url?.host && isBare && ["ws:", "grpc:", "http:", ...SECURE_SCHEMES].includes(url.protocol)) {
    return url;
  }
  const message =
    "a host's URL must be SCHEME://HOST:PORT, with ws, wss, grpc, grpcs, http or https";
  throw new SealrunError("invalid_settings", message);
}

function hostCommand(target: HostCommand): HostCommand {
  refuseUnknownOptions(target, ["command", "args", "protocol"]);
  if (["framed", "grpc"].includes(target.protocol)) return target;
  throw new SealrunError("invalid_settings", 'a host\'s protocol must be "framed" or "grpc"');
}

const loadGrpc = () => Promise.all([import("./grpc.js"), import("./grpc-channel.js")]);

async function dialUrl(url: URL, credentials: Credentials): Promise<Connection> {
  if (url.protocol.startsWith("ws")) {
    return connectFramed((listener) => dialWebSocket(url, credentials, listener));
  }
  const [{ connectGrpc }, { channelToUrl }] = await loadGrpc();
  return connectGrpc(channelToUrl(url, credentials));
}

async function spawnHost(target: HostCommand): Promise<Connection> {
  if (target.protocol === "framed") return connectFramed((listener) => dialStdio(target, listener));
  const [{ connectGrpc }, { channelToChild }] = await loadGrpc();
  return connectGrpc(await channelToChild(target));
}
