// One MCP server, from its start to its end.
import { setTimeout as sleep } from "node:timers/promises";
import { Client, SdkHttpError, type Tool } from "@modelcontextprotocol/client";
import { messageOf, SealrunError } from "../contract/errors.js";
import { VERSION } from "../generated/build.js";
import { LONGEST_NODE_DELAY_MS } from "../plumbing/timer.js";
import type { ServerEntry } from "./config.js";
import { HttpTransport } from "./http-transport.js";
import { StdioTransport } from "./stdio-transport.js";

const START_MS = 60_000;
const MAX_TOOL_PAGES = 1000;
const MAX_HTTP_ERROR_LENGTH = 500;
const FAREWELL_MS = 1000;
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

export class Connection {
  readonly name: string;
  readonly #client = new Client(
    { name: "sealrun", version: VERSION },
    { listMaxPages: MAX_TOOL_PAGES },
  );
  readonly #transport: StdioTransport | HttpTransport;
  #closing: Promise<void> | undefined;

  constructor(name: string, server: ServerEntry) {
    this.name = name;
    this.#transport =
      "url" in server
        ? new HttpTransport(new URL(server.url), server.headers)
        : new StdioTransport(server);
  }

  async start(cancel: AbortSignal): Promise<Tool[]> {
    const deadline = AbortSignal.timeout(START_MS);
    const options = { signal: AbortSignal.any([cancel, deadline]), timeout: NO_TIMEOUT_MS };
    // The signal does not cover the handshake's last step, which is a notification.
    const giveUp = () => void this.close();
    options.signal.addEventListener("abort", giveUp);
    try {
      await this.#client.connect(this.#transport, options);
      // Asked to list the tools of a server that has none, the SDK prints a remark on stdout.
      if (!this.#client.getServerCapabilities()?.tools) return [];
      return (await this.#client.listTools(undefined, options)).tools;
    } catch (cause) {
      const why = deadline.aborted ? `it took over ${START_MS / 1000} s` : this.#explain(cause);
      const message = `MCP server ${JSON.stringify(this.name)} did not start: ${why}`;
      throw new SealrunError("unavailable", message, { cause });
    } finally {
      options.signal.removeEventListener("abort", giveUp);
    }
  }

  /** As under Codex, every failure is an error result, and `_meta` stays with the client. */
  async call(name: string, input: object, signal: AbortSignal): Promise<CallResult> {
    try {
      if (this.#closing) throw new Error("the connection is closed");
      // `callTool` would check the result against the output schema, which Codex does not.
      const { content, structuredContent, isError } = await this.#client.request(
        { method: "tools/call", params: { name, arguments: input } },
        { signal, timeout: NO_TIMEOUT_MS },
      );
      return {
        content,
        ...(structuredContent !== undefined && { structuredContent }),
        ...(isError !== undefined && { isError }),
      };
    } catch (error) {
      signal.throwIfAborted();
      return errorResult(`tool call error: ${this.name}/${name}: ${this.#explain(error)}`);
    }
  }

  close(): Promise<void> {
    return (this.#closing ??= this.#close());
  }

  async #close(): Promise<void> {
    if (this.#transport instanceof HttpTransport) {
      // A courtesy, so a server that is gone or slow does not hold up or fail the close.
      const farewell = this.#transport.terminateSession().catch(() => {});
      await Promise.race([farewell, sleep(FAREWELL_MS, undefined, { ref: false })]);
    }
    await this.#transport.close();
  }

  #explain(error: unknown): string {
    // The SDK's message has no status, and a body that may be empty or a whole web page.
    if (error instanceof SdkHttpError) {
      return `HTTP ${error.status}: ${error.message.slice(0, MAX_HTTP_ERROR_LENGTH)}`;
    }
    const ending = this.#transport instanceof StdioTransport ? this.#transport.ending : undefined;
    const cause = error instanceof Error && error.cause ? ` (${messageOf(error.cause)})` : "";
    return ending ?? messageOf(error) + cause;
  }
}
