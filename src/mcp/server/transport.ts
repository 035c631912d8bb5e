// The stdio of `sealrun mcp`. It reads each line before the SDK does, since a parsed message no
// longer shows that one of its numbers was rounded.
import { pipeline, Transform } from "node:stream";
import {
  INVALID_PARAMS,
  INVALID_REQUEST,
  isJSONRPCRequest,
  type JSONRPCErrorResponse,
  STDIO_DEFAULT_MAX_BUFFER_SIZE,
} from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { adviceToQuote, quoteInexactNumbers } from "../../plumbing/exact-numbers.js";
import { LineBuffer } from "../../plumbing/lines.js";
import { parseOrUndefined } from "../stray-output.js";

/** The first number that `quoted`, the same value with its inexact numbers quoted, has as text. */
function firstQuoted(value: unknown, quoted: unknown): string | undefined {
  const pairs = [[value, quoted]];
  for (const [left, right] of pairs) {
    if (typeof left === "number" && typeof right === "string") return right;
    if (typeof left !== "object" || left === null) continue;
    for (const [key, inner] of Object.entries(left)) pairs.push([inner, Object(right)[key]]);
  }
  return undefined;
}

/** The answer to a call that has an inexact number among its arguments. */
function refusalOf(line: string): JSONRPCErrorResponse | undefined {
  const quoted = quoteInexactNumbers(line);
  if (quoted.length === line.length) return undefined;
  const request = parseOrUndefined(line); // The SDK skips a line that is not JSON.
  if (!isJSONRPCRequest(request) || request.method !== "tools/call") return undefined;
  const literal = firstQuoted(request.params?.arguments, JSON.parse(quoted).params?.arguments);
  if (literal === undefined) return undefined;
  const error = { code: INVALID_PARAMS, message: adviceToQuote(literal) };
  return { jsonrpc: "2.0", id: request.id, error };
}

const ID = String.raw`"id"\s*:\s*(?<id>-?\d{1,15}|"[^"\\\p{Cc}]*")\s*`;
const SHORT_FIELD = String.raw`"(?:jsonrpc|method)"\s*:\s*"[^"]*"\s*`;
const ID_AT_HEAD = new RegExp(String.raw`^\s*\{\s*(?:${SHORT_FIELD},\s*)*${ID},`, "u");
const ID_AT_TAIL = new RegExp(String.raw`,\s*${ID}(?:,\s*${SHORT_FIELD})*\}\s*$`, "u");

/** The answer to a request that was too long to read. Its id is before or after its parameters. */
function refusalOfSize(head: string, tail: string): JSONRPCErrorResponse {
  const { id } = (ID_AT_HEAD.exec(head) ?? ID_AT_TAIL.exec(tail))?.groups ?? {};
  const message = `the request is longer than ${STDIO_DEFAULT_MAX_BUFFER_SIZE} bytes, so nothing ran`;
  return {
    jsonrpc: "2.0",
    ...(id && { id: JSON.parse(id) }),
    error: { code: INVALID_REQUEST, message },
  };
}

export class ProgramTransport extends StdioServerTransport {
  readonly closed = Promise.withResolvers<void>();

  constructor() {
    const lines = new LineBuffer(STDIO_DEFAULT_MAX_BUFFER_SIZE, () => undefined);
    const input: Transform = new Transform({
      transform: (chunk: Buffer, _encoding, done) => {
        for (const line of lines.push(chunk)) {
          const refusal = line && refusalOf(line);
          if (refusal) this.#refuse(refusal);
          else if (line) input.push(line);
        }
        done();
      },
    });
    // The lines are bounded already, and the stream may join several into one chunk.
    super(input, process.stdout, { maxBufferSize: Infinity });
    lines.onSkipped = (head, tail) => this.#refuse(refusalOfSize(head, tail));
    pipeline(process.stdin, input, () => {});
    process.stdin.once("error", this.closed.reject);
  }

  #refuse(refusal: JSONRPCErrorResponse): void {
    this.send(refusal).catch((error: Error) => this.onerror?.(error));
  }

  override async close(): Promise<void> {
    await super.close();
    process.stdin.destroy();
    this.closed.resolve();
  }
}
