// Turns what a server sends into messages that the SDK accepts. The SDK drops a reply that it
// cannot read, which would leave the call waiting for ever. Here that call gets an error instead.
import {
  INTERNAL_ERROR,
  isJSONRPCErrorResponse,
  isJSONRPCNotification,
  isJSONRPCRequest,
  isJSONRPCResultResponse,
  type JSONRPCMessage,
  PARSE_ERROR,
  type RequestId,
} from "@modelcontextprotocol/client";
import { mustNotRound, quoteInexactNumbers } from "../../plumbing/exact-numbers.js";
import { isRecord } from "../../plumbing/schema.js";
import { findObjects, idsOfBrokenReply, isReply, parseOrUndefined } from "../stray-output.js";
import type { Warn } from "../warning.js";
import { hideToolsFromSdk } from "./tool-list.js";

export const MAX_MESSAGE_BYTES = 128 * 1024 * 1024;
/** Stray output may be a log of the reply that follows it, so a proper reply gets this long to come. */
const GRACE_MS = 500;
const MAX_SHOWN_LENGTH = 200;
const CALL_RESULT_KEYS = ["content", "structuredContent", "isError"];

/** The `data` of an error that sealrun gives in place of a reply. No server can send it. */
export const NO_REPLY = crypto.randomUUID();

export function failedReply(id: RequestId, message: string): JSONRPCMessage {
  return { jsonrpc: "2.0", id, error: { code: INTERNAL_ERROR, message, data: NO_REPLY } };
}

const unreadable = (text: string) =>
  `its reply cannot be read, and the call may have run: ${text.trim().slice(0, MAX_SHOWN_LENGTH)}`;

/** The SDK would pass such a result on as an empty success, without its data. */
function holdsOnlyUnknownData(result: unknown): boolean {
  if (!isRecord(result) || (result.resultType ?? "complete") !== "complete") return false;
  const keys = Object.keys(result).filter((key) => key !== "_meta" && key !== "resultType");
  return keys.length > 0 && !keys.some((key) => CALL_RESULT_KEYS.includes(key));
}

export class MessageReader {
  /** Gets the replies that `read` could not give at once. */
  onLateReply: (reply: JSONRPCMessage) => void = () => {};
  readonly #warn: Warn;
  readonly #hideTokens: (text: string) => string;
  /** The unanswered requests, by their ids as text, since some servers quote an id. */
  readonly #open = new Map<string, { id: RequestId; method: string; hangUp?: () => void }>();
  #lastId = -1;
  /** Some servers answer a notification with an error, which has no id and concerns no call. */
  #isAfterNotification = false;
  /** Whether the server has put "jsonrpc" in a reply, as it should in all of them. */
  #namesProtocol = false;
  #stray = "";
  readonly #unfinished = new Set<() => string>();
  #isReviewDue = false;

  constructor(warn: Warn, hideTokens = (text: string) => text) {
    this.#warn = warn;
    this.#hideTokens = hideTokens;
  }

  /** `hangUp` is called if the request ends with no reply from the server. */
  noteSent(message: JSONRPCMessage, hangUp?: () => void): void {
    if (!("method" in message)) return;
    if ("id" in message) {
      this.#open.set(String(message.id), { id: message.id, method: message.method, hangUp });
      if (typeof message.id === "number") this.#lastId = message.id;
      return;
    }
    this.#isAfterNotification = true;
    if (message.method === "notifications/cancelled") this.abandon(message.params?.requestId);
  }

  abandon(id: unknown): void {
    this.#open.get(String(id))?.hangUp?.();
    this.#open.delete(String(id));
  }

  /** Takes one line, event or body. */
  read(sent: string): JSONRPCMessage[] {
    const text = this.#hideTokens(sent);
    const value = parseOrUndefined(quoteInexactNumbers(text, mustNotRound));
    const values = [value].flat().filter((each) => !this.#isLookalike(each));
    if (values.some((each) => isReply(each) || (isRecord(each) && "jsonrpc" in each))) {
      return values.flatMap((each) => this.#toMessages(each));
    }
    // A whole JSON object at the start of a line is an entry of a log.
    const isLogEntry = isRecord(value) && text.startsWith("{");
    if (text.trim() === "" || isLogEntry || this.#open.size === 0) return [];
    if (this.#stray.length < MAX_MESSAGE_BYTES) this.#stray += `${text.trimEnd()}\n`;
    this.#reviewSoon();
    return [];
  }

  /** Takes a view of the output that has no end of line yet, and may never get one. */
  noteUnfinished(view: () => string): void {
    if (this.#open.size === 0) return;
    this.#unfinished.add(view);
    this.#reviewSoon();
  }

  /** Fails these requests, unless their replies come first. */
  failSoon(ids: unknown[], reason: string): void {
    const fail = () => {
      for (const key of ids) {
        const request = this.#open.get(String(key));
        if (request) this.onLateReply(failedReply(request.id, reason));
        this.abandon(key);
      }
    };
    setTimeout(fail, GRACE_MS);
  }

  /** Whether this is an entry of a log that has the keys of a reply, such as `{"id":2,"error":"slow"}`. */
  #isLookalike(value: unknown): boolean {
    if (!isReply(value) || "jsonrpc" in value) return false;
    if (!this.#open.has(String(value.id)) && value.id !== null) return true;
    const { content } = Object(value.result);
    return this.#namesProtocol && !Array.isArray(content) && !("code" in Object(value.error));
  }

  #toMessages(value: unknown): JSONRPCMessage[] {
    if (!isReply(value)) {
      return isJSONRPCRequest(value) || isJSONRPCNotification(value) ? [value] : [];
    }
    const request = this.#open.get(String(value.id));
    if (!request) {
      if (!this.#concernsNoCall(value)) {
        this.failSoon([...this.#open.keys()], unreadable(JSON.stringify(value)));
      }
      return [];
    }
    this.#open.delete(String(request.id));
    this.#isAfterNotification = false;
    this.#namesProtocol ||= "jsonrpc" in value;
    const { error, result } = value;
    const shown = request.method === "tools/list" ? hideToolsFromSdk(result) : result;
    const reply = { jsonrpc: "2.0", id: request.id, ...(error ? { error } : { result: shown }) };
    const losesData = request.method === "tools/call" && holdsOnlyUnknownData(result);
    if (isJSONRPCErrorResponse(reply) || (isJSONRPCResultResponse(reply) && !losesData)) {
      return [reply];
    }
    return [failedReply(request.id, unreadable(JSON.stringify(value)))];
  }

  #concernsNoCall({ id, error }: Record<string, unknown>): boolean {
    // A second reply, or a reply to a cancelled call.
    if (id !== undefined && id !== null) return Number(id) <= this.#lastId;
    return this.#isAfterNotification && Object(error).code !== PARSE_ERROR;
  }

  #reviewSoon(): void {
    if (!this.#isReviewDue) setTimeout(() => this.#reviewStray(), GRACE_MS).unref();
    this.#isReviewDue = true;
  }

  #reviewStray(): void {
    const [stray, unfinished] = [this.#stray, [...this.#unfinished]];
    [this.#stray, this.#isReviewDue] = ["", false];
    this.#unfinished.clear();
    for (const piece of findObjects(stray)) {
      const ids = this.#recover(piece) ? undefined : idsOfBrokenReply(piece);
      if (ids) this.failSoon(ids.length > 0 ? ids : [...this.#open.keys()], unreadable(piece));
    }
    // What is not JSON here may be a long message that is still arriving.
    for (const view of unfinished) for (const piece of findObjects(view())) this.#recover(piece);
  }

  /** Returns whether the piece was JSON. */
  #recover(piece: string): boolean {
    const value = parseOrUndefined(quoteInexactNumbers(piece, mustNotRound));
    if (!isReply(value) || !("jsonrpc" in value)) return value !== undefined;
    for (const reply of this.#toMessages(value)) {
      this.#warn("a reply was not on a line of its own, and was taken from the output around it");
      this.onLateReply(reply);
    }
    return true;
  }
}
