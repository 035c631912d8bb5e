// How a journal takes part in a cell. It hears of answers and output as a subscriber of the runtime's
// feed. Unlike other subscribers it also stands before each tool, and can stop the cell.
import type { RecordedTerms, Terms } from "../admission/terms.js";
import type {
  Answer,
  CellRequest,
  Decider,
  Ending,
  Mode,
  OutputItem,
  SessionEnding,
  ToolCall,
} from "../backend/backend.js";
import type { JournalSetup, Message, TimingReply } from "../ipc/messages.js";
import type { Policy } from "../seal/authenticate.js";

export function giveAnswer(call: ToolCall, { outcome, text }: Answer): void {
  if (outcome === "failed") call.reject(text);
  else call.resolve(text, outcome === "returned-mcp");
}

/** What a cell's `Date` and `Intl` follow, as the values of `TZ` and `LC_ALL`. */
export interface Region {
  timeZone: string;
  locale: string;
}

export interface CellJournal {
  readonly runId: string;
  readonly setup: JournalSetup;
  readonly region: Region;
  /** A replay attests nothing, and so may tell of its error. */
  readonly isReplay?: boolean;
  /** Absent if this request has written nothing. The digest is final once the cell has ended. */
  readonly record?: { sha256: string } | undefined;
  /** The run that this one goes on with, and the text of each program that new code has replaced. */
  readonly resumes?: { runId: string; programs: string[] } | undefined;
  /** What the run's ending is to say of the calls that needed a person. */
  readonly consent?: Pick<SessionEnding, "paused" | "declined" | "deciders"> | undefined;
  /** Whose decisions a resume starts with, once it is created. A killed run has no ending to say so. */
  readonly deciders?: (() => Decider[]) | undefined;
  /** The cell waits for this, and does not run if it rejects. */
  readonly created?: Promise<void> | undefined;

  toolAnswered?(call: ToolCall, answer: Answer): void;
  storeRead?(key: string, json: string): void;
  emitted(item: OutputItem): void;

  /** Called first. `stop` cuts the cell short. */
  attach(stop: (ending: Ending) => void): void;
  /** The program has been authenticated and given to the parser. */
  parsed?(): void;
  /** Calls `start` once the call may reach its tool, or answers it from the record. */
  gate(call: ToolCall, start: () => void): void;
  /** Takes the cell's `timing`, or answers its `timingWanted` unless that stopped the cell. */
  timing(message: Message): TimingReply | undefined;
  /** The program has reached its own end. This may stop the cell, and resolves once its calls have started. */
  finishing(): Promise<void> | undefined;
  /** Called last. Resolves to another ending if the journal does not hold the whole run. */
  close(ending: Ending, limit: string | undefined): Promise<Ending | undefined>;
}

export interface JournaledRequest {
  mode: Mode;
  request: CellRequest;
  terms: Terms;
  policy: Policy;
  /** Tells the operator something. */
  warn: (message: string) => void;
  tenant: string | undefined;
  store: { entries(): [key: string, json: string][]; setJson(key: string, json: string): void };
}

/** Where a session's cells get their journals. */
export interface JournalSource {
  /** Present if the cell is to follow a record. */
  readonly recorded?: RecordedTerms | undefined;
  /** Whether a call can wait in it for a person. */
  readonly canPause?: boolean;
  /** Throws a `SealrunError` if the request must not run. */
  open(request: JournaledRequest): CellJournal;
}
