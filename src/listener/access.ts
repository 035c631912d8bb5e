// Who may use a listener. Without TLS only this machine can reach it, and raw sessions are open to
// Codex, which sends no credential. With TLS, every request needs each credential that is set.
import type { TlsOptions } from "node:tls";
import { readCertificates, readKeyPair, readTokenFile } from "../config/credential-files.js";
import type { HostSettings } from "../config/settings.js";
import { SealrunError } from "../contract/errors.js";
import { isLoopback, type NetworkAddress } from "./address.js";
import { bearerCheck } from "./token.js";

export interface Access {
  tls: TlsOptions | undefined;
  /** Without a token or a client authority, every caller is anonymous. */
  hasCredential: boolean;
  /** Given the Authorization header. A client certificate has been checked by then. */
  isTrusted(authorization: string | undefined): boolean;
}

function refuse(message: string): never {
  throw new SealrunError("invalid_settings", message);
}

export function accessFor(
  address: NetworkAddress,
  settings: HostSettings,
  servesReferences: boolean,
): Access {
  const { tlsCert, tlsKey, clientCa, tokenFile } = settings;
  const identity = readKeyPair(tlsCert, tlsKey);
  const hasCredential = tokenFile !== undefined || clientCa !== undefined;
  if (!isLoopback(address.ip) && !(identity && hasCredential)) {
    refuse(
      `${address.ip} is not a loopback address, so it needs --tls-cert, --tls-key, and --token-file or --client-ca`,
    );
  }
  if (!identity && (address.isSecure || clientCa !== undefined)) {
    refuse("a TLS listener, or --client-ca, needs --tls-cert and --tls-key");
  }
  if (servesReferences && !hasCredential) {
    refuse("a listener with --root needs --token-file or --client-ca, even on loopback");
  }
  const clients =
    clientCa === undefined
      ? {}
      : { ca: readCertificates(clientCa), requestCert: true, rejectUnauthorized: true };
  const ALPNProtocols = address.protocol === "grpc" ? ["h2", "http/1.1"] : ["http/1.1"];
  return {
    tls: identity && { ...identity, ...clients, ALPNProtocols },
    hasCredential,
    isTrusted: tokenFile === undefined ? () => true : bearerCheck(readTokenFile(tokenFile)),
  };
}
