// A session's store. Each cell reads it as it was when the cell began, and its writes land together
// at its end. Nothing is copied for a cell: a commit leaves the values it replaces with the readers
// that are still open.
import { SealrunError } from "../contract/errors.js";
import { exactJson } from "../plumbing/exact-numbers.js";
import { ownCopy } from "../plumbing/strings.js";

/** What an entry costs to hold, so that a flood of tiny keys meets the limit too. */
const ENTRY_OVERHEAD_BYTES = 64;

function sizeOf(key: string, json: string | undefined): number {
  if (json === undefined) return 0;
  return ENTRY_OVERHEAD_BYTES + Buffer.byteLength(key) + Buffer.byteLength(json);
}

/** JSON values that a session's cells share through `store()` and `load()`. */
export interface Store {
  get(key: string): unknown;
  /** Cells that are already running do not see it. */
  set(key: string, value: unknown): void;
  keys(): string[];
}

export interface Transaction {
  read(key: string): string | undefined;
  /** These two return false if the store would pass its limit. */
  write(key: string, json: string): boolean;
  commit(): boolean;
  close(): void;
}

export class SessionStore implements Store {
  readonly #maxBytes: number;
  readonly #entries = new Map<string, string>();
  readonly #snapshots = new Set<Map<string, string | undefined>>();
  #bytes = 0;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  get(key: string): unknown {
    const json = this.#entries.get(key.toWellFormed());
    return json === undefined ? undefined : JSON.parse(json);
  }

  set(key: string, value: unknown): void {
    const json = exactJson(value, `the value for "${key}"`);
    if (!this.#merge(new Map([[ownCopy(key.toWellFormed()), json]]))) {
      const message = `the store would pass its limit of ${this.#maxBytes} bytes`;
      throw new SealrunError("limit_exceeded", message);
    }
  }

  keys(): string[] {
    return [...this.#entries.keys()];
  }

  begin(): Transaction {
    const replaced = new Map<string, string | undefined>();
    const writes = new Map<string, string>();
    const read = (key: string) => (replaced.has(key) ? replaced : this.#entries).get(key);
    let bytes = this.#bytes;
    this.#snapshots.add(replaced);
    return {
      read,
      write: (key, json) => {
        bytes += sizeOf(key, json) - sizeOf(key, writes.get(key) ?? read(key));
        writes.set(ownCopy(key), json);
        return bytes <= this.#maxBytes;
      },
      commit: () => this.#merge(writes),
      close: () => {
        this.#snapshots.delete(replaced);
        replaced.clear();
        writes.clear();
      },
    };
  }

  #merge(writes: Map<string, string>): boolean {
    let bytes = this.#bytes;
    for (const [key, json] of writes) {
      bytes += sizeOf(key, json) - sizeOf(key, this.#entries.get(key));
    }
    if (bytes > this.#maxBytes) return false;
    this.#bytes = bytes;
    for (const [key, json] of writes) {
      const old = this.#entries.get(key);
      for (const replaced of this.#snapshots) if (!replaced.has(key)) replaced.set(key, old);
      this.#entries.set(key, json);
    }
    return true;
  }
}
