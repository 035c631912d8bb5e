// Who may use a listener. Without TLS only this machine can reach it, and raw sessions are open to
// Codex, which sends no credential. With TLS, every request needs each credential that is set.
import type { Socket } from "node:net";
import { type TlsOptions, TLSSocket } from "node:tls";
import { readCertificates, readKeyPair, readTokens } from "../config/credential-files.js";
import type { Settings } from "../config/settings.js";
import { SealrunError } from "../contract/errors.js";
import { sha256 } from "../plumbing/digest.js";
import { isLoopback, type NetworkAddress } from "./address.js";
import { bearerCheck } from "./token.js";

export interface Access {
  tls: TlsOptions | undefined;
  /** Given the Authorization header. A client certificate has been checked by then. */
  isTrusted(authorization: string | undefined): boolean;
  /** Gives the name of the client that a request's credentials show, if they show one. */
  clientsOn(socket: Socket): (authorization: string | undefined) => string | undefined;
}

/** It outlasts a renewal of the certificate. Some authorities put the identity only in the other names. */
function certifiedName(socket: Socket): string | undefined {
  const certificate = socket instanceof TLSSocket ? socket.getPeerX509Certificate() : undefined;
  if (!certificate) return undefined;
  const identity = JSON.stringify([certificate.subject, certificate.subjectAltName]);
  return `cert-${sha256(identity).slice(0, 32)}`;
}

function refuse(message: string): never {
  throw new SealrunError("invalid_settings", message);
}

export function accessFor(address: NetworkAddress, { host, root, journals }: Settings): Access {
  const { tlsCert, tlsKey, clientCa, tokenFile } = host;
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
  if ((root ?? journals) !== undefined && !hasCredential) {
    const flag = root === undefined ? "--journals" : "--root";
    refuse(`a listener with ${flag} needs --token-file or --client-ca, even on loopback`);
  }
  const holderOf = tokenFile === undefined ? undefined : bearerCheck(readTokens(tokenFile));
  const clients =
    clientCa === undefined
      ? {}
      : { ca: readCertificates(clientCa), requestCert: true, rejectUnauthorized: true };
  const ALPNProtocols = address.protocol === "grpc" ? ["h2", "http/1.1"] : ["http/1.1"];
  return {
    tls: identity && { ...identity, ...clients, ALPNProtocols },
    isTrusted: (authorization) => !holderOf || holderOf(authorization) !== undefined,
    clientsOn(socket) {
      const certified = clientCa === undefined ? undefined : certifiedName(socket);
      return (authorization) => {
        if (!holderOf) return certified;
        const holder = holderOf(authorization);
        return holder && certified ? `${holder}+${certified}` : holder;
      };
    },
  };
}
