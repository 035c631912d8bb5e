// OAuth's flow for a native application: the user agrees in a browser, which returns to loopback.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import {
  auth,
  extractWWWAuthenticateParams,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
} from "@modelcontextprotocol/client";
import { messageOf } from "../../contract/errors.js";
import type { HttpServer } from "../config/server-entry.js";
import { Credentials } from "./credentials.js";
import { conceal } from "./secrets.js";
import { type Login, LoginFile, QUIET } from "./stored-login.js";

const PING = {
  method: "POST",
  headers: { "content-type": "application/json", accept: "application/json, text/event-stream" },
  body: '{"jsonrpc":"2.0","id":0,"method":"ping"}',
};

export interface LoginOptions {
  /** For an authorization server that does not register clients by itself. */
  client: Login["client"] | undefined;
  scope: string | undefined;
  port: number;
  /** Has the user open this address. */
  show(address: URL): void;
  signal: AbortSignal;
}

/** Any page can reach loopback, so only a request that has the flow's `state` counts. */
async function listenForReturn(port: number, state: string) {
  const returned = Promise.withResolvers<URLSearchParams>();
  const server = createServer(({ url = "" }, response) => {
    const query = URL.parse(url, "http://127.0.0.1")?.searchParams;
    const isOurs = query?.get("state") === state;
    response.writeHead(isOurs ? 200 : 404, { "content-type": "text/plain", connection: "close" });
    response.end(isOurs ? "You can close this page, and go back to the terminal.\n" : "");
    if (isOurs) returned.resolve(query);
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${Object(server.address()).port}/callback`,
    returned,
    [Symbol.dispose]: () => void server.close(),
  };
}

/** Resolves to the path of the file. An earlier login stays until this one has its tokens. */
export async function logIn(server: HttpServer, options: LoginOptions): Promise<string> {
  const { signal } = options;
  const state = randomUUID();
  using listener = await listenForReturn(options.port, state);
  signal.addEventListener("abort", () => listener.returned.resolve(new URLSearchParams()));
  const file = new LoginFile(server.url);
  let { client } = options;
  let verifier = "";
  let discovery: OAuthDiscoveryState | undefined;
  const provider: OAuthClientProvider = {
    ...QUIET,
    redirectUrl: listener.url,
    clientMetadata: {
      client_name: "sealrun",
      redirect_uris: [listener.url],
      grant_types: ["authorization_code", "refresh_token"],
      response_types: ["code"],
    },
    state: () => state,
    clientInformation: () => client,
    saveClientInformation: (given) => void (client = given),
    tokens: () => undefined,
    saveTokens: async (tokens) => client && (await file.write({ client, tokens })),
    redirectToAuthorization: (address) => options.show(address),
    saveCodeVerifier: (given) => void (verifier = given),
    codeVerifier: () => verifier,
    discoveryState: () => discovery,
    saveDiscoveryState: (given) => void (discovery = given),
  };
  const credentials = new Credentials(server);
  const fetchFn = (url: string | URL, init?: RequestInit) =>
    credentials.fetch(fetch, url, { ...init, signal });
  try {
    const refusal = await fetchFn(server.url, { ...PING, redirect: "manual" });
    await refusal.body?.cancel();
    const { resourceMetadataUrl, scope } = extractWWWAuthenticateParams(refusal);
    const flow = { serverUrl: server.url, resourceMetadataUrl, fetchFn };
    await auth(provider, { ...flow, scope: options.scope ?? scope });
    const query = await listener.returned.promise;
    signal.throwIfAborted();
    const authorizationCode = query.get("code");
    if (!authorizationCode) throw new Error(`it was refused as ${query.get("error") ?? "unknown"}`);
    await auth(provider, { ...flow, authorizationCode, iss: query.get("iss") ?? undefined });
    return file.path;
  } catch (cause) {
    const detail = cause instanceof Error && cause.cause ? ` (${messageOf(cause.cause)})` : "";
    throw new Error(conceal(messageOf(cause) + detail, credentials.secrets), { cause });
  }
}
