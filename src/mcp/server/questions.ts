// Puts a question to the client's user, in the middle of a call. Up to 2025-11-25 the server sends a
// request of its own. From 2026-07-28 it answers `input_required`, and the client calls again with
// the answer, so the call's work must outlast its first request.
import { randomUUID } from "node:crypto";
import {
  type CallToolResult,
  CLIENT_CAPABILITIES_META_KEY,
  type ClientCapabilities,
  type ElicitRequestFormParams,
  inputRequired,
  type InputRequiredResult,
  inputResponse,
  type ServerContext,
} from "@modelcontextprotocol/server";

/** After this long, nobody is taken to be there. */
const ANSWER_MS = 600_000;
const KEY = "consent";
const FORGOTTEN =
  "This answer is for a run that is over, or that waited too long. The calls that it had made are not undone, and no code was run again.";

export interface Reply {
  action: "accept" | "decline" | "cancel";
  content?: Record<string, unknown> | undefined;
}

/** One at a time. It never rejects: no answer is a `cancel`. */
export type Ask = (question: ElicitRequestFormParams, signal: AbortSignal) => Promise<Reply>;

/** `latest` gives the request that now waits for the call. */
export type Work = (
  signal: AbortSignal,
  latest: () => ServerContext,
  ask: Ask | undefined,
) => Promise<CallToolResult>;

const NO_REPLY: Reply = { action: "cancel" };

/** A client that names no mode has forms. */
function hasForms({ elicitation }: ClientCapabilities = {}): boolean {
  return elicitation !== undefined && (elicitation.form !== undefined || !elicitation.url);
}

/** One call, across its requests. */
class Conversation {
  readonly #controller = new AbortController();
  readonly #result: Promise<CallToolResult>;
  #context: ServerContext;
  #asked = Promise.withResolvers<{ question: ElicitRequestFormParams }>();
  #reply: ((reply: Reply) => void) | undefined;

  constructor(context: ServerContext, work: Work) {
    this.#context = context;
    this.#result = work(
      this.#controller.signal,
      () => this.#context,
      (question, signal) => {
        const { promise, resolve } = Promise.withResolvers<Reply>();
        this.#reply = resolve;
        signal.addEventListener("abort", () => resolve(NO_REPLY));
        this.#asked.resolve({ question });
        return promise;
      },
    );
  }

  /** Serves one request, until the call ends or has a further question. */
  async follow(context: ServerContext) {
    this.#context = context;
    const { signal, inputResponses } = context.mcpReq;
    const reply = inputResponse(inputResponses, KEY);
    this.#reply?.(reply.kind === "elicit" ? reply : NO_REPLY);
    if (signal.aborted) this.abandon();
    signal.addEventListener("abort", this.abandon);
    try {
      return await Promise.race([this.#result.then((result) => ({ result })), this.#asked.promise]);
    } finally {
      signal.removeEventListener("abort", this.abandon);
      this.#asked = Promise.withResolvers();
    }
  }

  readonly abandon = (): void => this.#controller.abort();
}

export class Questions {
  readonly #waiting = new Map<string, { conversation: Conversation; expiry: NodeJS.Timeout }>();

  /** `declared` is what a client said of itself in `initialize`. */
  async serve(
    context: ServerContext,
    declared: ClientCapabilities | undefined,
    work: Work,
  ): Promise<CallToolResult | InputRequiredResult> {
    const { mcpReq } = context;
    const ofRequest = Object(mcpReq.envelope)[CLIENT_CAPABILITIES_META_KEY];
    const state = mcpReq.requestState<string>();
    if (state !== undefined) {
      const waiting = this.#waiting.get(state);
      if (!waiting) return { content: [{ type: "text", text: FORGOTTEN }], isError: true };
      this.#waiting.delete(state);
      clearTimeout(waiting.expiry);
      return await this.#follow(waiting.conversation, context);
    }
    if (ofRequest && hasForms(ofRequest)) {
      return await this.#follow(new Conversation(context, work), context);
    }
    const ask: Ask = (question, signal) =>
      mcpReq.elicitInput(question, { signal, timeout: ANSWER_MS }).catch(() => NO_REPLY);
    return await work(
      mcpReq.signal,
      () => context,
      !ofRequest && hasForms(declared) ? ask : undefined,
    );
  }

  async #follow(conversation: Conversation, context: ServerContext) {
    const next = await conversation.follow(context);
    if ("result" in next) return next.result;
    const requestState = randomUUID();
    const expiry = setTimeout(() => {
      this.#waiting.delete(requestState);
      conversation.abandon();
    }, ANSWER_MS).unref();
    this.#waiting.set(requestState, { conversation, expiry });
    return inputRequired({
      requestState,
      inputRequests: { [KEY]: inputRequired.elicit(next.question) },
    });
  }
}
