// One gRPC call on an HTTP/2 stream: its single request, its replies and its status.
import { constants, type IncomingHttpHeaders, type ServerHttp2Stream } from "node:http2";
import { create, type DescMessage, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import { type ErrorCode, SealrunError } from "../../contract/errors.js";
import { whenDrained } from "../../plumbing/back-pressure.js";
import { FrameSplitter } from "../../plumbing/frames.js";
import { startTimer } from "../../plumbing/timer.js";
import { MAX_MESSAGE_BYTES } from "../../protocol/framing.js";
import type { Caller, PlainReply } from "../caller.js";

export const Status = {
  ok: 0,
  cancelled: 1,
  invalidArgument: 3,
  notFound: 5,
  alreadyExists: 6,
  permissionDenied: 7,
  resourceExhausted: 8,
  failedPrecondition: 9,
  outOfRange: 11,
  unimplemented: 12,
  internal: 13,
  unavailable: 14,
  unauthenticated: 16,
} as const;

export class GrpcError extends Error {
  readonly status: number;

  constructor(status: number, message = "") {
    super(message);
    this.status = status;
  }
}

const STATUS_OF_CODE: Partial<Record<ErrorCode, number>> = {
  invalid_request: Status.invalidArgument,
  unavailable: Status.permissionDenied,
  limit_exceeded: Status.resourceExhausted,
  already_observed: Status.failedPrecondition,
  closed: Status.unavailable,
};

const PREFIX_BYTES = 5;
const HEADERS = { ":status": 200, "content-type": "application/grpc" };
const CONTENT_TYPE = /^application\/grpc(?:\+proto)?\s*(?:;|$)/i;
const TIMEOUT_UNITS_MS: Partial<Record<string, number>> = {
  H: 3.6e6,
  M: 6e4,
  S: 1e3,
  m: 1,
  u: 1e-3,
  n: 1e-6,
};

function checkLength(
  length: number,
  direction: "decoded" | "encoded",
  most = MAX_MESSAGE_BYTES,
): number {
  if (length <= most) return length;
  const sizes = `found ${length} bytes, the limit is: ${most} bytes`;
  throw new GrpcError(Status.outOfRange, `Error, ${direction} message length too large: ${sizes}`);
}

/** Only an error that was written for a client is shown to one. */
function toGrpcError(error: unknown): GrpcError {
  if (error instanceof GrpcError) return error;
  if (!(error instanceof SealrunError)) return new GrpcError(Status.internal, "internal error");
  return new GrpcError(STATUS_OF_CODE[error.code] ?? Status.internal, error.message);
}

export class Call {
  /** Runs if the call ends in any way but `finish`: the client went away, or its time ran out. */
  onAbandoned: (() => void) | undefined;
  readonly headers: IncomingHttpHeaders;
  readonly caller: Caller;
  readonly #stream: ServerHttp2Stream;
  #cancelTimeout: (() => void) | undefined;
  #isOver = false;

  constructor(stream: ServerHttp2Stream, headers: IncomingHttpHeaders, caller: Caller) {
    this.#stream = stream;
    this.headers = headers;
    this.caller = caller;
    stream.on("error", () => {}).on("close", () => this.#abandon());
    const [, amount, unit = ""] = /^(\d{1,8})(\w)$/.exec(String(headers["grpc-timeout"])) ?? [];
    const unitMs = TIMEOUT_UNITS_MS[unit];
    if (unitMs) this.#cancelTimeout = startTimer(Number(amount) * unitMs, () => this.#abandon());
  }

  get client(): string | undefined {
    return this.caller.clientOf(this.headers.authorization);
  }

  get mayUseReferences(): boolean {
    return this.caller.service.servesReferences && this.client !== undefined;
  }

  /** Refuses any other request with an HTTP error, since gRPC's errors look like success to it. */
  requireGrpc(): boolean {
    const { ":method": method, "content-type": type = "" } = this.headers;
    if (!CONTENT_TYPE.test(type)) this.answerPlainly({ status: 415 });
    else if (method === "POST") return true;
    else this.answerPlainly({ status: 405, headers: { allow: "POST" } });
    return false;
  }

  /** Every method of the protocol takes one message. What `handle` throws becomes the status. */
  onRequest(handle: (request: Buffer) => void, maxBytes?: number): void {
    let hasRequest = false;
    const bodyBytes = (prefix: Buffer): number => {
      if (prefix[0] !== 0) {
        throw new GrpcError(Status.unimplemented, "compression is not supported");
      }
      return checkLength(prefix.readUInt32BE(1), "decoded", maxBytes);
    };
    const splitter = new FrameSplitter(PREFIX_BYTES, bodyBytes, (frame) => {
      if (hasRequest) return;
      hasRequest = true;
      handle(frame.subarray(PREFIX_BYTES));
    });
    this.#stream.on("data", (chunk: Buffer) => {
      try {
        if (!hasRequest && !this.#isOver) splitter.push(chunk);
      } catch (error) {
        this.fail(error);
      }
    });
    this.#stream.on("end", () => {
      if (!hasRequest) this.fail(new GrpcError(Status.internal, "Missing request message."));
    });
  }

  /** Sends the response headers, for a client that waits for them. */
  accept(): void {
    if (this.#isOpen && !this.#stream.headersSent) {
      this.#stream.respond(HEADERS, { waitForTrailers: true });
    }
  }

  /** Throws if the message is too large. */
  send<Schema extends DescMessage>(schema: Schema, message: MessageInitShape<Schema>): void {
    if (!this.#isOpen) return;
    const body = toBinary(schema, create(schema, message));
    const frame = Buffer.allocUnsafe(PREFIX_BYTES + checkLength(body.length, "encoded"));
    frame[0] = 0;
    frame.writeUInt32BE(body.length, 1);
    frame.set(body, PREFIX_BYTES);
    this.accept();
    this.#stream.write(frame);
  }

  drained(): Promise<void> | undefined {
    return whenDrained(this.#stream);
  }

  finish(): void {
    this.#end({ "grpc-status": "0" });
  }

  fail(error: unknown): void {
    const { status, message } = toGrpcError(error);
    // An id that is quoted in a message could otherwise pass the peer's limit on headers.
    const text = encodeURI(message.slice(0, 1024).toWellFormed());
    this.#end({ "grpc-status": String(status), ...(text && { "grpc-message": text }) });
  }

  /** For a request that is not gRPC. */
  answerPlainly({ status, headers, body }: PlainReply): void {
    if (!this.#isOpen) return;
    this.#isOver = true;
    this.#cancelTimeout?.();
    this.#stream.respond({ ...headers, ":status": status }, { endStream: body === undefined });
    if (body !== undefined) this.#stream.end(body);
  }

  get #isOpen(): boolean {
    return !this.#isOver && !this.#stream.closed && !this.#stream.destroyed;
  }

  #end(trailers: Record<string, string>): void {
    const stream = this.#stream;
    const wasOpen = this.#isOpen;
    this.#isOver = true;
    this.#cancelTimeout?.();
    if (!wasOpen) return;
    if (stream.headersSent) {
      return void stream.once("wantTrailers", () => stream.sendTrailers(trailers)).end();
    }
    stream.respond({ ...HEADERS, ...trailers }, { endStream: true });
    // A client that is still sending a refused request is told to stop.
    if (trailers["grpc-status"] === String(Status.outOfRange)) {
      stream.close(constants.NGHTTP2_NO_ERROR);
    }
  }

  #abandon(): void {
    if (this.#isOver) return;
    this.fail(new GrpcError(Status.cancelled, "Timeout expired"));
    this.onAbandoned?.();
  }
}
