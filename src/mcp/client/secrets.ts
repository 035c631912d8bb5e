// The parts of an HTTP server's entry that may be keys. Its errors often repeat the request.
import { unescape } from "node:querystring";
import type { HttpServer } from "../config/server-entry.js";

const USUAL_STEP = /^(|mcp|api|v\d+)$/;
/** A shorter one is likely to be a word of the message. */
const MIN_CONCEALED_LENGTH = 6;

/** A server may repeat only the key of `Token KEY`, `a=KEY; b="KEY"` or a Basic `user:KEY`. */
export function partsOf(header: string): string[] {
  const [, scheme = "", rest = ""] = /^(?:([a-z-]+)\s+)?(.*)$/is.exec(header.trim()) ?? [];
  const decoded = /^basic$/i.test(scheme) ? Buffer.from(rest, "base64").toString() : "";
  const words = `${rest} ${decoded}`.split(/[\s",:;]+/);
  return [rest, ...words.map((word) => word.replace(/^[\w.-]+=(?=[^=])/, ""))];
}

export function secretsOf(server: HttpServer): string[] {
  const { pathname, search } = new URL(server.url);
  return [
    ...pathname.split("/").filter((step) => !USUAL_STEP.test(step)),
    ...search
      .slice(1)
      .split("&")
      .map((pair) => pair.slice(pair.indexOf("=") + 1)),
    ...Object.values(server.headers).flatMap(partsOf),
  ].filter((secret) => secret !== "");
}

export function conceal(text: string, secrets: string[]): string {
  return secrets
    .flatMap((secret) => [secret, unescape(secret), encodeURIComponent(secret)])
    .filter(({ length }) => length >= MIN_CONCEALED_LENGTH)
    .toSorted((a, b) => b.length - a.length)
    .reduce((rest, secret) => rest.replaceAll(secret, "[hidden]"), text);
}
