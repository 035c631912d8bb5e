// Where journals are kept. A store deals in whole lines of text, and keeps each journal to one writer.
import { SealrunError } from "../../contract/errors.js";
import type { Policy } from "../../seal/authenticate.js";
import type { JournalState } from "../progress.js";
import type { JournalReader, Summary } from "../reader.js";

/** Takes one journal's further lines. After any failure it is only closed. */
export interface LineSink {
  /** Present if the store has yet to say that the journal is new. It rejects with a `SealrunError`. */
  readonly created?: Promise<void>;
  /** Hears of a failure that no method is there to report. */
  onFailure?: ((error: unknown) => void) | undefined;
  /** Does not wait. */
  append(lines: string[], state: JournalState): void;
  /** Resolves once every line so far would outlast a power cut, and no other writer has taken over. */
  sync(): Promise<void>;
  /** Lets another writer have the journal. With `syncs`, it first does what `sync` does. */
  close(syncs: boolean): Promise<void>;
}

/** A journal that nobody else can write. */
export interface HeldJournal {
  readonly reader: JournalReader;
  /** Goes on from the last whole line. The sink then does the releasing. */
  takeOver(summary: Summary): LineSink;
  release(): void | Promise<void>;
}

/** Each method fails with a `SealrunError`. */
export interface JournalStore {
  /** An existing name is refused, so that a scheduler's retry cannot erase a record. */
  create(name: string, firstLine: string): LineSink;
  /** Refuses what `create` would, for a command that has other work to do before that. */
  requireNew(name: string): Promise<void>;
  read(name: string): Promise<JournalReader>;
  hold(name: string, policy: Policy): Promise<HeldJournal>;
  /** Every journal under a directory or a prefix whose run may be unfinished. */
  namesUnder(place: string): Promise<string[]>;
}

export const alreadyExists = (name: string): SealrunError =>
  new SealrunError(
    "invalid_settings",
    `the journal ${name} already exists; resume it, or choose a new name`,
  );

export const inUse = (name: string): SealrunError =>
  new SealrunError("unavailable", `the journal ${name} is in use by another run`);
