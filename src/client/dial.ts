// Makes a connection to a host, or starts one.
import { messageOf, SealrunError } from "../contract/errors.js";
import { refuseUnknownOptions } from "../plumbing/schema.js";
import { dialStdio, dialWebSocket } from "./frame-channels.js";
import { connectFramed } from "./framed.js";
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

/** Checks the address at once. Each call of the result makes a connection of its own. */
export function dialerOf(target: HostAddress, { token, tls }: Credentials) {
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
  const credentials = { token, tls: isSecure ? { ...tls } : undefined };
  return (): Promise<Connection> =>
    (place instanceof URL ? dialUrl(place, credentials) : spawnHost(place)).catch(
      (cause: unknown) => {
        const message = `cannot connect to the host (${messageOf(cause).trim()})`;
        throw new SealrunError("host_failure", message, { cause });
      },
    );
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
