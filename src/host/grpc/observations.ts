import { RecentIds } from "../recent-ids.js";
import { type Call, GrpcError, Status } from "./call.js";
import { checkId } from "./requests.js";

/**
 * A session's executes, or its waits, by the ids that the client gave them. gRPC calls can overtake
 * each other, so a request about one that has not arrived is remembered.
 */
export class Observations {
  readonly active = new Map<string, { call: Call; cellId: string }>();
  readonly #what: string;
  readonly #used = new RecentIds();
  readonly #early = { yield: new RecentIds(), cancel: new RecentIds() };

  constructor(what: "execution ID" | "wait ID") {
    this.#what = what;
  }

  /** Takes a new id, and returns what was asked of it beforehand. */
  claim(id: string): { shouldYield: boolean; isCancelled: boolean } {
    if (this.#used.has(checkId(id, this.#what)) || this.active.has(id)) {
      throw new GrpcError(Status.alreadyExists, `code-mode ${this.#what} \`${id}\` was reused`);
    }
    this.#used.add(id);
    return {
      shouldYield: this.#early.yield.delete(id),
      isCancelled: this.#early.cancel.delete(id),
    };
  }

  /** Returns the cell to act on now, if that observation is under way. */
  ask(action: "yield" | "cancel", id: string): string | undefined {
    const cellId = this.active.get(checkId(id, this.#what))?.cellId;
    if (cellId === undefined && !this.#used.has(id)) this.#early[action].add(id);
    return cellId;
  }
}
