// The one place where a runtime tells of its requests. Evidence, metrics and logs subscribe here,
// and hear of each event before the request's own client does.
import type { Terms } from "../../admission/terms.js";
import type {
  Answer,
  CellRequest,
  Ending,
  Mode,
  OutputItem,
  ToolCall,
} from "../../backend/backend.js";
import type { CellJournal } from "../../journal/cell-journal.js";
import type { Reference } from "../../seal/reference.js";

export interface AnnouncedRequest extends Pick<CellRequest, "wantsReceipt" | "inputJson"> {
  mode: Mode;
  /** Source text, or a reference's JSON text. */
  text: string;
  /** The operator's name for the program, if it has one. */
  pinName?: string | undefined;
  /** Every record of a reference holds it. */
  runId?: string | undefined;
  journal?: CellJournal | undefined;
  /** What the text parses to, if that is known already. */
  reference?: Reference | undefined;
  /** These two are absent for a request that never became a cell. Read the store at once. */
  terms?: Terms;
  store?: { entries(): [key: string, json: string][] };
  /** The signer sets these as the request ends, before any other subscriber hears. */
  receipt?: Ending["receipt"];
  salts?: Ending["salts"];
}

/** Hears the life of one request. No method may throw. */
export interface RequestListener {
  /** The cell is about to get its worker. It is refused as `unavailable` if any listener says no. */
  mayStart?(approvers: Ending["approvers"]): boolean;
  /** Asked as a reference ends: whether it has left something running that no call shows. */
  isUnfinished?(): boolean;
  toolCalled?(call: ToolCall): void;
  /** A call that the cell's end cancels is not answered. */
  toolAnswered?(call: ToolCall, answer: Answer): void;
  /** The cell loaded a key that the store held when it began. */
  storeRead?(key: string, json: string): void;
  emitted?(item: OutputItem): void;
  /** Called exactly once, for a refusal too. */
  ended?(ending: Ending): void;
  /** The client has taken the result, so the request no longer counts against any limit. */
  collected?(): void;
}

/** Called as a request arrives. It returns nothing for a request that does not concern it. */
export type Subscriber = (request: AnnouncedRequest) => RequestListener | undefined;

export class RequestFeed {
  readonly #subscribers: (Subscriber | undefined)[];

  /** They hear of each event in this order. */
  constructor(...subscribers: (Subscriber | undefined)[]) {
    this.#subscribers = subscribers;
  }

  /** `own` subscribes to this request alone, as does its journal. */
  accept(request: AnnouncedRequest, own?: Subscriber): Required<RequestListener> {
    const all = [...this.#subscribers, own].flatMap((subscriber) => subscriber?.(request) ?? []);
    // It comes last, since it may end the request.
    if (request.journal) all.push(request.journal);
    return {
      mayStart: (approvers) => all.every((each) => each.mayStart?.(approvers) ?? true),
      isUnfinished: () => all.some((each) => each.isUnfinished?.()),
      toolCalled: (call) => all.forEach((each) => each.toolCalled?.(call)),
      toolAnswered: (call, answer) => all.forEach((each) => each.toolAnswered?.(call, answer)),
      storeRead: (key, json) => all.forEach((each) => each.storeRead?.(key, json)),
      emitted: (item) => all.forEach((each) => each.emitted?.(item)),
      ended: (ending) => all.forEach((each) => each.ended?.(ending)),
      collected: () => all.forEach((each) => each.collected?.()),
    };
  }

  /** Tells of a request that never became a cell. */
  refuse(request: AnnouncedRequest, ending: Ending): void {
    const listener = this.accept(request);
    listener.ended(ending);
    listener.collected();
  }
}
