import {
  isJSONRPCNotification,
  isJSONRPCRequest,
  StreamableHTTPClientTransport,
} from "@modelcontextprotocol/client";
import type { HttpServer } from "../config/server-entry.js";
import { parseOrUndefined } from "../stray-output.js";
import type { Warn } from "../warning.js";
import type { Credentials } from "./credentials.js";
import { failedReply, MessageReader } from "./message-reader.js";

type Send = StreamableHTTPClientTransport["send"];

/** Only an event of the type "message", which is the default, carries MCP. */
function dataOf(event: string): string {
  const lines = event.split("\n");
  const valuesOf = (field: string) =>
    lines.filter((line) => line.startsWith(field)).map((line) => line.slice(field.length));
  const type = valuesOf("event:").at(-1)?.trim() || "message";
  return type === "message" ? valuesOf("data:").join("\n").trimStart() : "";
}

const toEvents = (messages: unknown[]): string =>
  messages.map((message) => `data: ${JSON.stringify(message)}\n\n`).join("");

function rewriteEvent(event: string, reader: MessageReader): string {
  const kept = event.split("\n").filter((line) => /^(?:id|retry):/.test(line));
  // The SDK resumes a stream from the last id that came with data, which may be empty.
  return `${toEvents(reader.read(dataOf(event)))}${[...kept, "data: "].join("\n")}\n\n`;
}

function rewriteEvents(reader: MessageReader): TransformStream<string, string> {
  let rest = "";
  const unfinished = () => dataOf(rest);
  let lastCharacter = "";
  return new TransformStream({
    transform(text, output) {
      // A line may end with CR, LF or both.
      const isSplitPair = lastCharacter === "\r" && text[0] === "\n";
      const chunk = text.slice(isSplitPair ? 1 : 0).replace(/\r\n?/g, "\n");
      const endsEvent = chunk.includes("\n\n") || (chunk[0] === "\n" && /\s/.test(lastCharacter));
      lastCharacter = text.at(-1) ?? "";
      rest += chunk;
      const events = endsEvent ? rest.split("\n\n") : [rest];
      rest = events.pop() ?? "";
      for (const event of events) output.enqueue(rewriteEvent(event, reader));
      if (rest !== "") reader.noteUnfinished(unfinished);
    },
    flush(output) {
      // A message that was cut short is left alone, since a resumed stream may bring it whole.
      const data = dataOf(rest);
      if (parseOrUndefined(data) !== undefined) output.enqueue(toEvents(reader.read(data)));
    },
  });
}

/** The SDK would round the numbers of a response, and drop a reply that it cannot read. */
async function readThrough(reader: MessageReader, response: Response, init?: RequestInit) {
  if (!response.ok) return response;
  const type = response.headers.get("content-type") ?? "";
  if (response.body && response.status !== 202 && /^text\/event-stream/i.test(type)) {
    const events = response.body
      .pipeThrough(new TextDecoderStream())
      .pipeThrough(rewriteEvents(reader))
      .pipeThrough(new TextEncoderStream());
    return new Response(events, response);
  }
  const request: unknown = typeof init?.body === "string" && JSON.parse(init.body);
  if (!isJSONRPCRequest(request)) return response;
  const isJson = response.body && response.status !== 202 && /^application\/json/i.test(type);
  const messages = isJson ? reader.read(await response.text()) : [];
  if (!messages.some((message) => !("method" in message) && message.id === request.id)) {
    const reason = `its HTTP ${response.status} response holds no reply, and the call may have run`;
    reader.failSoon([request.id], reason);
  }
  return isJson ? new Response(JSON.stringify(messages), response) : response;
}

/** Fails a request whose stream is lost for good. The SDK would leave it waiting for ever. */
export class HttpTransport extends StreamableHTTPClientTransport {
  readonly #reader: MessageReader;

  constructor({ url, authProvider }: HttpServer, credentials: Credentials, warn: Warn) {
    const reader = new MessageReader(warn, credentials.hideTokens);
    super(new URL(url), {
      authProvider,
      fetch: async (target, init) =>
        readThrough(reader, await credentials.fetch(untimedFetch, target, init), init),
    });
    this.#reader = reader;
    reader.onLateReply = (reply) => this.onmessage?.(reply);
  }

  override async send(...[message, options]: Parameters<Send>): Promise<void> {
    if (isJSONRPCNotification(message)) this.#reader.noteSent(message);
    if (!isJSONRPCRequest(message)) return super.send(message, options);
    const { id } = message;
    // A server need not end the response to a cancelled call, and no time limit would.
    const hangUp = new AbortController();
    this.#reader.noteSent(message, () => hangUp.abort());
    options?.requestSignal?.addEventListener("abort", () => this.#reader.abandon(id));
    // The client ignores a second answer, so this does nothing once the server has given one.
    const onRequestStreamEnd = () => {
      this.onmessage?.(failedReply(id, "the connection was lost"));
      this.#reader.abandon(id);
    };
    try {
      await super.send(message, { ...options, onRequestStreamEnd, requestSignal: hangUp.signal });
    } catch (error) {
      this.#reader.abandon(id);
      throw error;
    }
  }
}

interface Dispatcher {
  dispatch(options: object, handler: unknown): boolean;
}

/** Where Node's `fetch` keeps the process's dispatcher, which holds its proxy and TLS settings. */
const GLOBAL_DISPATCHER = Symbol.for(
  `undici.globalDispatcher.${Number.parseInt(process.versions.undici ?? "") >= 8 ? 2 : 1}`,
);

const dispatcher: Dispatcher = {
  dispatch(options, handler) {
    const shared: Dispatcher = Reflect.get(globalThis, GLOBAL_DISPATCHER);
    return shared.dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler);
  },
};

/** Node's `fetch` gives up after 300 s without headers, or between two pieces of a body. */
function untimedFetch(url: string | URL, init?: RequestInit): Promise<Response> {
  const untimed: object = { dispatcher };
  return fetch(url, { ...init, ...untimed });
}
