import {
  INTERNAL_ERROR,
  isJSONRPCRequest,
  StreamableHTTPClientTransport,
} from "@modelcontextprotocol/client";
import { quoteInexactNumbers } from "../plumbing/exact-numbers.js";

type Send = StreamableHTTPClientTransport["send"];

/** Rewrites a stream in whole lines. No string or number of JSON spans two of them. */
function inWholeLines(rewrite: (lines: string) => string): TransformStream<string, string> {
  let rest = "";
  let isAfterReturn = false;
  return new TransformStream({
    transform(text, output) {
      // A line may end with CR, LF or both. The SDK would hold back one that ends with CR.
      const chunk = text.slice(isAfterReturn && text[0] === "\n" ? 1 : 0).replace(/\r\n?/g, "\n");
      isAfterReturn = text.endsWith("\r");
      const end = chunk.lastIndexOf("\n") + 1;
      if (end > 0) output.enqueue(rewrite(rest + chunk.slice(0, end)));
      rest = end > 0 ? chunk.slice(end) : rest + chunk;
    },
    flush: (output) => output.enqueue(rewrite(rest)),
  });
}

const quoteInEvents = (lines: string) => lines.replace(/^data:[^\n]*/gm, quoteInexactNumbers);

/** The SDK parses a response itself, which would round its numbers. */
async function fetchExactly(url: string | URL, init?: RequestInit): Promise<Response> {
  const response = await fetch(url, init);
  if (!response.ok || !response.body) return response;
  const isEvents = /^text\/event-stream/i.test(response.headers.get("content-type") ?? "");
  const body = response.body
    .pipeThrough(new TextDecoderStream())
    .pipeThrough(inWholeLines(isEvents ? quoteInEvents : quoteInexactNumbers))
    .pipeThrough(new TextEncoderStream());
  return new Response(body, response);
}

/** Fails a request whose stream is lost for good. The SDK would leave it waiting for ever. */
export class HttpTransport extends StreamableHTTPClientTransport {
  constructor(url: URL, headers: RequestInit["headers"]) {
    super(url, { requestInit: { headers }, fetch: fetchExactly });
  }

  override send(...[message, options]: Parameters<Send>): Promise<void> {
    if (!isJSONRPCRequest(message)) return super.send(message, options);
    const error = { code: INTERNAL_ERROR, message: "the connection was lost" };
    // The client ignores a second answer, so this does nothing once the server has given one.
    const onRequestStreamEnd = () => this.onmessage?.({ jsonrpc: "2.0", id: message.id, error });
    return super.send(message, { ...options, onRequestStreamEnd });
  }
}
