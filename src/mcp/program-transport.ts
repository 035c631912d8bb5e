// The stdio of `sealrun mcp`. It reads each line before the SDK does, since a parsed message no
// longer shows that one of its numbers was rounded.
import { pipeline, Transform } from "node:stream";
import {
  INVALID_PARAMS,
  isJSONRPCRequest,
  type JSONRPCErrorResponse,
  STDIO_DEFAULT_MAX_BUFFER_SIZE,
} from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { messageOf } from "../contract/errors.js";
import { adviceToQuote, quoteInexactNumbers } from "../plumbing/exact-numbers.js";
import { LineBuffer } from "../plumbing/lines.js";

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
  let request: unknown;
  try {
    request = JSON.parse(line);
  } catch {
    return undefined; // The SDK skips such a line.
  }
  if (!isJSONRPCRequest(request) || request.method !== "tools/call") return undefined;
  const literal = firstQuoted(request.params?.arguments, JSON.parse(quoted).params?.arguments);
  if (literal === undefined) return undefined;
  const error = { code: INVALID_PARAMS, message: adviceToQuote(literal) };
  return { jsonrpc: "2.0", id: request.id, error };
}

export class ProgramTransport extends StdioServerTransport {
  readonly closed = Promise.withResolvers<void>();

  constructor() {
    const lines = new LineBuffer(STDIO_DEFAULT_MAX_BUFFER_SIZE);
    const input: Transform = new Transform({
      transform: (chunk: Buffer, _encoding, done) => {
        try {
          for (const line of lines.push(chunk)) this.#admit(line, input);
          done();
        } catch (error) {
          done(new Error(messageOf(error)));
        }
      },
    });
    super(input);
    // The SDK reports an error of its input, and closes.
    pipeline(process.stdin, input, () => {});
  }

  #admit(line: string, input: Transform): void {
    const refusal = refusalOf(line);
    if (refusal) this.send(refusal).catch((error: Error) => this.onerror?.(error));
    else input.push(line);
  }

  override async close(): Promise<void> {
    await super.close();
    process.stdin.destroy();
    this.closed.resolve();
  }
}
