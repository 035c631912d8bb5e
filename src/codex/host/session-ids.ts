// A session id names a command within one Codex. A resumed program still holds those of an earlier
// Codex, and the new one may give the same number to another command.
import type { Answer } from "../../backend/backend.js";
import { sessionIdIn } from "../channel/command-watch.js";

const withId = (json: string, id: number) =>
  JSON.stringify({ ...JSON.parse(json), session_id: id });

export class SessionIds {
  readonly #recorded: ReadonlySet<number>;
  /** The program knows a command by a stand-in if Codex's own number for it is a recorded one. */
  readonly #standIns = new Map<number, number>();
  readonly #originals = new Map<number, number>();
  /** Far above Codex's own numbers. */
  #lastStandIn = 2 ** 30;

  constructor(recorded: ReadonlySet<number>) {
    this.#recorded = recorded;
  }

  /** The input of a `write_stdin` as Codex must get it, or the answer if Codex must not. */
  toCodex(inputJson: string): string | Answer {
    const id = sessionIdIn(inputJson);
    if (id === undefined) return inputJson;
    if (this.#recorded.has(id)) {
      const text = `write_stdin failed: the command of session ${id} ended before the run was resumed`;
      return { outcome: "failed", text };
    }
    const original = this.#originals.get(id);
    return original === undefined ? inputJson : withId(inputJson, original);
  }

  toProgram(resultJson: string): string {
    const id = sessionIdIn(resultJson);
    if (id === undefined || !this.#recorded.has(id)) return resultJson;
    return withId(resultJson, this.#standIns.get(id) ?? this.#addStandIn(id));
  }

  #addStandIn(id: number): number {
    do this.#lastStandIn++;
    while (this.#recorded.has(this.#lastStandIn));
    this.#standIns.set(id, this.#lastStandIn);
    this.#originals.set(this.#lastStandIn, id);
    return this.#lastStandIn;
  }
}
