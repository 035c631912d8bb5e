// One MCP server, from its start to its end.
import { messageOf, SealrunError } from "../../contract/errors.js";
import { LONGEST_NODE_DELAY_MS } from "../../plumbing/timer.js";
import { Turns } from "../../plumbing/turns.js";
import { LostResult, UnsentCall } from "../../tools/failures.js";
import type { ServerEntry } from "../config/server-entry.js";
import { type Warn, warnerFor } from "../warning.js";
import { Credentials, lacksCredentials } from "./credentials.js";
import { type Handshake, isAnswer, isRefusal, McpSession } from "./session.js";
import { listServerTools, type ToolListing } from "./tool-list.js";

const START_MS = 60_000;
/** A call is bounded by its cell's limits. The SDK needs a number, and this is a timer's longest. */
const NO_TIMEOUT_MS = LONGEST_NODE_DELAY_MS;

export interface CallResult {
  content: unknown[];
  structuredContent?: unknown;
  isError?: boolean;
}

export const errorResult = (text: string): CallResult => ({
  content: [{ type: "text", text }],
  isError: true,
});

class Unanswered extends Error {}
class Unsent extends Error {}

/** `fetch` fails with these before it has a connection. */
const UNREACHED = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN"];

export class Connection {
  readonly name: string;
  isLeftOut = false;
  readonly #server: ServerEntry;
  readonly #credentials: Credentials | undefined;
  readonly #warn: Warn;
  /** The current session, one that is opening, and expired ones that may still answer a call. */
  readonly #sessions = new Set<McpSession>();
  readonly #turns = new Turns(1);
  #current: McpSession | undefined;
  #renewal: Promise<McpSession> | undefined;
  #closing: Promise<unknown> | undefined;

  constructor(name: string, server: ServerEntry) {
    this.name = name;
    this.#server = server;
    this.#credentials = "url" in server ? new Credentials(server) : undefined;
    this.#warn = warnerFor(`MCP server ${JSON.stringify(name)}`);
  }

  async start(cancel: AbortSignal): Promise<ToolListing[]> {
    try {
      const tools = await this.#inStartTime(async (deadline) => {
        const signal = AbortSignal.any([cancel, deadline]);
        const session = await this.#open(signal);
        const options = { signal, timeout: NO_TIMEOUT_MS };
        return listServerTools(session.client, options, this.#warn).catch((cause: unknown) => {
          throw new Error(session.explain(cause), { cause });
        });
      });
      return this.#server.restrict?.(tools, this.#warn, this.name) ?? tools;
    } catch (cause) {
      if (this.#server.optional && !cancel.aborted) {
        this.#warn(`it is left out, since it is optional and did not start: ${messageOf(cause)}`);
        this.isLeftOut = true;
        await this.close();
        return [];
      }
      const message = `MCP server ${JSON.stringify(this.name)} did not start: ${messageOf(cause)}`;
      throw new SealrunError("unavailable", message, { cause: Object(cause).cause ?? cause });
    }
  }

  /**
   * As under Codex, a failure is an error result, and `_meta` stays with the client. A failure that is
   * not the server's own answer is no result, and throws.
   */
  async call(tool: ToolListing, input: Record<string, unknown>, signal: AbortSignal) {
    using _turn = this.#server.takesTurns?.(tool) ? await this.#turns.take(signal) : undefined;
    try {
      const send = () => this.#send(tool, input, signal);
      const result = (await send()) ?? (await send());
      if (result) return result;
      throw new Error("HTTP 404: its new session expired too, so the call did not run");
    } catch (error) {
      signal.throwIfAborted();
      const message = `${this.name}/${tool.name}: ${messageOf(error)}`;
      const result = errorResult(`tool call error: ${message}`);
      if (error instanceof Unsent) throw new UnsentCall(message, result);
      if (error instanceof Unanswered) throw new LostResult(message, result);
      return result;
    }
  }

  async close(): Promise<void> {
    await (this.#closing ??= Promise.all([...this.#sessions].map((each) => each.close())));
  }

  /** Resolves to undefined if the server no longer knew the session, and so ran nothing. */
  async #send(
    { name, inputSchema }: ToolListing,
    input: Record<string, unknown>,
    signal: AbortSignal,
  ): Promise<CallResult | undefined> {
    if (this.#closing) throw new Error("the connection is closed");
    const session = this.#current?.hasExpired === false ? this.#current : await this.#renew();
    // The SDK takes a call's HTTP headers from this. Given an output schema, it would also check
    // the result, which Codex does not.
    const toolDefinition = { name, inputSchema: { ...inputSchema, type: "object" as const } };
    const options = { signal, timeout: this.#server.callMs ?? NO_TIMEOUT_MS, toolDefinition };
    if (session.ending !== undefined) throw new Unsent(session.ending);
    try {
      const result = await session.call({ name, arguments: input }, options);
      if (!result) return undefined;
      const { content, structuredContent, isError } = result;
      return {
        content,
        ...(structuredContent !== undefined && { structuredContent }),
        ...(isError !== undefined && { isError }),
      };
    } catch (cause) {
      const isUnsent = lacksCredentials(cause) || UNREACHED.includes(Object(cause).cause?.code);
      throw new (isUnsent ? Unsent : isAnswer(cause) ? Error : Unanswered)(
        session.explainToCode(cause),
        { cause },
      );
    } finally {
      if (session.hasExpired && session.isIdle) await this.#end(session);
    }
  }

  /** Calls that find the session expired share one new session. If it fails, a later call tries again. */
  #renew(): Promise<McpSession> {
    this.#warn("its session expired, so a new one is started without the old one's state");
    this.#renewal ??= this.#inStartTime((deadline) => this.#open(deadline)).finally(() => {
      this.#renewal = undefined;
    });
    return this.#renewal;
  }

  async #inStartTime<Result>(work: (deadline: AbortSignal) => Promise<Result>): Promise<Result> {
    const { startMs = START_MS } = this.#server;
    const deadline = AbortSignal.timeout(startMs);
    try {
      return await work(deadline);
    } catch (cause) {
      throw deadline.aborted ? new Error(`it took over ${startMs / 1000} s`, { cause }) : cause;
    }
  }

  /** `initialize` goes first, since some older servers exit or stay silent on any other opening. */
  async #open(signal: AbortSignal): Promise<McpSession> {
    try {
      return await this.#shakeHands("initialize", signal);
    } catch (error) {
      if (!isRefusal(Object(error).cause)) throw error;
      return await this.#shakeHands("discover", signal).catch(() => Promise.reject(error));
    }
  }

  async #shakeHands(handshake: Handshake, signal: AbortSignal): Promise<McpSession> {
    if (this.#closing) throw new Error("the connection is closed");
    const session = new McpSession(this.#server, this.#credentials, handshake, this.#warn);
    this.#sessions.add(session);
    try {
      await session.open({ signal, timeout: NO_TIMEOUT_MS });
      return (this.#current = session);
    } catch (cause) {
      const error = new Error(session.explain(cause), { cause });
      await this.#end(session);
      throw error;
    }
  }

  async #end(session: McpSession): Promise<void> {
    await session.close();
    this.#sessions.delete(session);
  }
}
