// One handshake with a server, and the calls that follow it.
import { addAbortListener } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import {
  Client,
  ProtocolError,
  type RequestOptions,
  SdkHttpError,
} from "@modelcontextprotocol/client";
import { messageOf } from "../../contract/errors.js";
import { VERSION } from "../../generated/build.js";
import type { ServerEntry } from "../config/server-entry.js";
import { parseOrUndefined } from "../stray-output.js";
import type { Warn } from "../warning.js";
import { Credentials, lacksCredentials } from "./credentials.js";
import { HttpTransport } from "./http-transport.js";
import { NO_REPLY } from "./message-reader.js";
import { conceal } from "./secrets.js";
import { StdioTransport } from "./stdio-transport.js";

const MAX_HTTP_ERROR_LENGTH = 500;
const FAREWELL_MS = 1000;
/** The revision that replaced `initialize` with `server/discover`. */
const DISCOVERY_REVISION = "2026-07-28";

export type Handshake = "initialize" | "discover";

/** Whether the server is there, and turned the request down. */
export function isRefusal(error: unknown): boolean {
  if (error instanceof SdkHttpError) return [400, 404, 405].includes(error.status);
  return error instanceof ProtocolError;
}

/** A 404 that has the call's id shows that the server read the call, and so may have run it. */
const hasCallId = ({ data }: SdkHttpError): boolean =>
  typeof Object(parseOrUndefined(String(data.text))).id === "number";

/** Whether this failure is the server's own answer to a call. Any other leaves the call in doubt. */
export function isAnswer(error: unknown): boolean {
  if (!(error instanceof SdkHttpError)) {
    return error instanceof ProtocolError && error.data !== NO_REPLY;
  }
  return error.status < 500 && !(error.status === 404 && hasCallId(error));
}

export class McpSession {
  readonly client: Client;
  readonly #transport: StdioTransport | HttpTransport;
  readonly #credentials: Credentials | undefined;
  readonly #advice: string;
  readonly #warn: Warn;
  #openCalls = 0;
  #hasExpired = false;

  constructor(
    server: ServerEntry,
    credentials: Credentials | undefined,
    handshake: Handshake,
    warn: Warn,
  ) {
    const mode = handshake === "discover" ? { pin: DISCOVERY_REVISION } : "legacy";
    const identity = { name: "sealrun", version: VERSION };
    this.#credentials = credentials;
    const advice = "url" in server && server.unauthorizedAdvice;
    this.#advice = advice ? `; ${advice}` : "";
    this.#warn = warn;
    this.client = new Client(identity, { versionNegotiation: { mode } });
    this.#transport =
      "url" in server
        ? new HttpTransport(server, credentials ?? new Credentials(server), warn)
        : new StdioTransport(server, warn);
  }

  get hasExpired(): boolean {
    return this.#hasExpired;
  }

  /** Why a stdio server is gone, once it is. */
  get ending(): string | undefined {
    return this.#transport instanceof StdioTransport ? this.#transport.ending : undefined;
  }

  get isIdle(): boolean {
    return this.#openCalls === 0;
  }

  async open(options: RequestOptions & { signal: AbortSignal }): Promise<void> {
    options.signal.throwIfAborted();
    // The signal covers neither `server/discover` nor the notification that follows `initialize`.
    using _givingUp = addAbortListener(options.signal, () => void this.close());
    await this.client.connect(this.#transport, options);
  }

  /** Resolves to undefined if the call did not run because the session has expired. */
  async call(...args: Parameters<Client["callTool"]>) {
    this.#openCalls++;
    try {
      return await this.client.callTool(...args);
    } catch (error) {
      // Only the POST of the call throws this. A 404 for a stream that is resumed does not.
      const isNotFound = error instanceof SdkHttpError && error.status === 404;
      const hasId = this.#transport instanceof HttpTransport && this.#transport.sessionId;
      if (!isNotFound || !hasId) throw error;
      this.#hasExpired = true;
      if (hasCallId(error)) throw error;
      return undefined;
    } finally {
      this.#openCalls--;
    }
  }

  async close(): Promise<void> {
    if (this.#transport instanceof HttpTransport && !this.#hasExpired) {
      // A courtesy, so a server that is gone or slow does not hold up or fail the close.
      const farewell = this.#transport.terminateSession().catch(() => {});
      await Promise.race([farewell, sleep(FAREWELL_MS, undefined, { ref: false })]);
    }
    await this.#transport.close();
  }

  /** For the operator. */
  explain(error: unknown): string {
    const hide = (text: string) => conceal(text, this.#credentials?.secrets ?? []);
    // The SDK's message has no status, and a body that may be empty or a whole web page.
    if (error instanceof SdkHttpError) {
      return `HTTP ${error.status}: ${hide(error.message).slice(0, MAX_HTTP_ERROR_LENGTH)}${error.status === 401 ? this.#advice : ""}`;
    }
    if (lacksCredentials(error)) return hide(messageOf(error)) + this.#advice;
    const ending = this.#transport instanceof StdioTransport ? this.#transport.ending : undefined;
    const cause = error instanceof Error && error.cause ? ` (${messageOf(error.cause)})` : "";
    return ending ?? hide(messageOf(error) + cause);
  }

  /** A web page can spell a key in more ways than can be searched for, so code gets none of it. */
  explainToCode(error: unknown): string {
    const explained = this.explain(error);
    const mayHoldKey = error instanceof SdkHttpError && this.#credentials?.secrets.length;
    if (!mayHoldKey && !lacksCredentials(error)) return explained;
    this.#warn(explained);
    return mayHoldKey ? `HTTP ${error.status}` : "the application is not authorized to call it";
  }
}
