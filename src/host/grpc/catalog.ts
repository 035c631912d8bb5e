import { isDeepStrictEqual } from "node:util";
import type { ToolSpec } from "../../backend/backend.js";
import { GrpcError, Status } from "./call.js";

/** A session's latest tool list, which a client may name by its revision instead of resending it. */
export class Catalog {
  #revision = 0n;
  #tools: ToolSpec[] = [];

  resolve(revision: bigint | undefined, tools: ToolSpec[]): ToolSpec[] {
    const refuse = (fault: string) =>
      new GrpcError(Status.failedPrecondition, `${fault} code-mode catalog revision`);
    if (revision === undefined) return tools;
    if (revision === 0n) throw refuse("invalid");
    if (revision === this.#revision) {
      if (tools.length > 0 && !isDeepStrictEqual(tools, this.#tools)) throw refuse("conflicting");
      return this.#tools;
    }
    if (tools.length === 0) throw refuse("unknown");
    if (revision > this.#revision) [this.#revision, this.#tools] = [revision, tools];
    return tools;
  }
}
