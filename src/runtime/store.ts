// A session's store. Each cell reads it as it was when the cell began, and its writes land together
// at its end. Nothing is copied for a cell: a commit leaves the values it replaces with the readers
// that are still open.
import { OVER_BUDGET } from "../backend/limit-endings.js";
import { SealrunError } from "../contract/errors.js";
import { ownCopy } from "../plumbing/strings.js";
import { decodeValue, storedJson } from "../values/values.js";
import { heapBytes, MemoryAccount, type MemoryBudget } from "./memory-budget.js";

/** What an entry costs to hold, so that a flood of tiny keys meets the limit too. */
const ENTRY_OVERHEAD_BYTES = 64;

function sizeOf(key: string, json: string | undefined): number {
  if (json === undefined) return 0;
  return ENTRY_OVERHEAD_BYTES + Buffer.byteLength(key) + Buffer.byteLength(json);
}

function heapSizeOf(key: string, json: string | undefined): number {
  if (json === undefined) return 0;
  return heapBytes(ENTRY_OVERHEAD_BYTES + key.length + json.length, sizeOf(key, json));
}

/** The limit that a write would pass. */
export type StoreFault = "storeBytes" | "totalMemoryMb";

interface Snapshot {
  replaced: Map<string, string | undefined>;
  memory: MemoryAccount;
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
  write(key: string, json: string): StoreFault | undefined;
  /** Returns false if the store would pass its limit. */
  commit(): boolean;
  close(): void;
}

export class SessionStore implements Store, Disposable {
  readonly #maxBytes: number;
  readonly #entries = new Map<string, string>();
  readonly #snapshots = new Set<Snapshot>();
  readonly #budget: MemoryBudget;
  readonly #memory: MemoryAccount;
  #bytes = 0;
  #isClosed = false;

  constructor(maxBytes: number, budget: MemoryBudget) {
    this.#budget = budget;
    this.#memory = new MemoryAccount(budget);
    this.#maxBytes = maxBytes;
  }

  get(key: string): unknown {
    const json = this.#entries.get(key.toWellFormed());
    using decoded = decodeValue(json ?? "", `the value for "${key}"`);
    return decoded.value;
  }

  set(key: string, value: unknown): void {
    this.setJson(key, storedJson(value, key));
  }

  setJson(key: string, json: string): void {
    const transaction = this.begin();
    const fault = transaction.write(key.toWellFormed(), json);
    if (!fault) transaction.commit();
    transaction.close();
    if (!fault) return;
    const overLimit = `the store would pass its limit of ${this.#maxBytes} bytes`;
    throw new SealrunError("limit_exceeded", fault === "storeBytes" ? overLimit : OVER_BUDGET);
  }

  keys(): string[] {
    return [...this.#entries.keys()];
  }

  entries(): [key: string, json: string][] {
    return [...this.#entries];
  }

  /** Its entries can still be read, but they are now the application's own to let go of. */
  [Symbol.dispose](): void {
    this.#isClosed = true;
    this.#memory.clear();
  }

  /** A cell can have a lower limit than its session, and an input that no other cell sees. */
  begin(maxBytes = this.#maxBytes, inputJson?: string): Transaction {
    const replaced = new Map<string, string | undefined>();
    const writes = new Map<string, string>();
    const read = (key: string) => (replaced.has(key) ? replaced : this.#entries).get(key);
    let bytes = this.#bytes;
    const memory = new MemoryAccount(this.#budget);
    if (inputJson !== undefined) {
      bytes += sizeOf("input", inputJson) - sizeOf("input", read("input"));
      replaced.set("input", inputJson);
      memory.add(heapSizeOf("input", inputJson));
    }
    const snapshot = { replaced, memory };
    this.#snapshots.add(snapshot);
    return {
      read,
      write: (key, json) => {
        bytes += sizeOf(key, json) - sizeOf(key, writes.get(key) ?? read(key));
        if (bytes > maxBytes) return "storeBytes";
        const change = heapSizeOf(key, json) - heapSizeOf(key, writes.get(key));
        if (!memory.tryAdd(change)) return "totalMemoryMb";
        writes.set(ownCopy(key), json);
        return undefined;
      },
      commit: () => this.#merge(writes),
      close: () => {
        this.#snapshots.delete(snapshot);
        memory.clear();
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
      const oldBytes = heapSizeOf(key, old);
      for (const { replaced, memory } of this.#snapshots) {
        if (replaced.has(key)) continue;
        replaced.set(key, old);
        memory.add(oldBytes);
      }
      if (!this.#isClosed) this.#memory.add(heapSizeOf(key, json) - oldBytes);
      this.#entries.set(key, json);
    }
    return true;
  }
}
