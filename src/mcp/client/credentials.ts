// Adds an HTTP server's headers to its requests, renews its token, and learns what must stay secret.
import {
  auth,
  extractWWWAuthenticateParams,
  InsufficientScopeError,
  OAuthError,
  type OAuthClientProvider,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import { messageOf } from "../../contract/errors.js";
import { Turns } from "../../plumbing/turns.js";
import type { HttpServer } from "../config/server-entry.js";
import { conceal, partsOf, secretsOf } from "./secrets.js";

type Fetch = (url: string | URL, init?: RequestInit) => Promise<Response>;

/** The request was not sent, or its server turned it down unread. */
class NoCredentials extends Error {}

export const lacksCredentials = (error: unknown): boolean =>
  [NoCredentials, UnauthorizedError, OAuthError, InsufficientScopeError].some(
    (kind) => error instanceof kind,
  );

const RENEW_MS = 10_000;
const GRANT_SECRETS = ["refresh_token", "client_secret", "client_assertion", "code"];
/** Tokens change for as long as a service runs, so only the latest are remembered. */
const MOST_REMEMBERED = 64;
/** A shorter one could be a word of a result. */
const LEAST_TOKEN_LENGTH = 16;

function remember(known: Set<string>, values: string[]): void {
  for (const value of values) known.delete(value);
  for (const value of values) known.add(value);
  for (const oldest of known) if (known.size > MOST_REMEMBERED) known.delete(oldest);
}

const tokenIn = (headers: Headers) => /^\S+ +(.+)/.exec(headers.get("authorization") ?? "")?.[1];

/** All the sessions with one server share this. */
export class Credentials {
  readonly #server: HttpServer;
  readonly #origin: string;
  readonly #fixed: string[];
  readonly #seen = new Set<string>();
  readonly #tokens = new Set<string>();
  readonly #renewals = new Turns(1);

  constructor(server: HttpServer) {
    this.#server = server;
    this.#origin = new URL(server.url).origin;
    this.#fixed = secretsOf(server);
  }

  get secrets(): string[] {
    return [...this.#fixed, ...this.#seen];
  }

  /** For a reply, which may repeat the token that its request had. */
  readonly hideTokens = (text: string): string => conceal(text, [...this.#tokens]);

  /** The SDK fetches from the authorization server with this too, which must not get the headers. */
  async fetch(send: Fetch, url: string | URL, init: RequestInit = {}): Promise<Response> {
    const headers = new Headers(new URL(url).origin === this.#origin ? await this.#headers() : {});
    for (const [name, value] of new Headers(init.headers)) headers.set(name, value);
    this.#note(headers, init.body);
    const response = await send(url, { ...init, headers });
    const expired = response.status === 401 && String(url) === new URL(this.#server.url).href;
    const token = expired ? await this.#renew(send, tokenIn(headers), response) : undefined;
    if (token === undefined) return response;
    await response.body?.cancel();
    headers.set("authorization", `Bearer ${token}`);
    this.#note(headers);
    return await send(url, { ...init, headers });
  }

  async #headers(): Promise<Headers> {
    const { headers } = this.#server;
    if (typeof headers !== "function") return new Headers(headers);
    let given;
    try {
      given = await headers();
    } catch (cause) {
      throw new NoCredentials(`its "headers" function failed: ${messageOf(cause)}`);
    }
    try {
      const all = new Headers(given);
      remember(this.#seen, [...all.values()].flatMap(partsOf));
      return all;
    } catch {
      // The error would quote the value.
      throw new NoCredentials('its "headers" function gave a name or a value that is not valid');
    }
  }

  #note(headers: Headers, body?: RequestInit["body"]): void {
    const token = tokenIn(headers);
    const form = body instanceof URLSearchParams ? body : undefined;
    remember(
      this.#seen,
      [token ?? [], GRANT_SECRETS.flatMap((key) => form?.get(key) ?? [])].flat(),
    );
    if (token && token.length >= LEAST_TOKEN_LENGTH) remember(this.#tokens, [token]);
  }

  /**
   * The SDK would renew once for each call that was refused. An authorization server takes a second
   * use of a refresh token for theft, and ends the login.
   */
  async #renew(send: Fetch, refused: string | undefined, response: Response) {
    const { url: serverUrl, authProvider: provider, lockTokens } = this.#server;
    if (!refused || !provider || !("tokens" in provider) || provider.dpop) return undefined;
    using _turn = await this.#renewals.take();
    try {
      using _lock = await lockTokens?.();
      if ((await tokenOf(provider)) === refused) {
        const { resourceMetadataUrl, scope } = extractWWWAuthenticateParams(response);
        // Every later call waits for this turn, so it must end.
        const signal = AbortSignal.timeout(RENEW_MS);
        const fetchFn: Fetch = (url, init) => this.fetch(send, url, { ...init, signal });
        const result = await auth(provider, { serverUrl, resourceMetadataUrl, scope, fetchFn });
        if (result !== "AUTHORIZED") throw new Error("its user must authorize it again");
      }
      return await tokenOf(provider);
    } catch (cause) {
      throw new NoCredentials(`its token could not be renewed: ${messageOf(cause)}`);
    }
  }
}

const tokenOf = async (provider: OAuthClientProvider) => (await provider.tokens())?.access_token;
