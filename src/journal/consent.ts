// A journal's part in the calls that need a person.
import { type CallToDecide, deciderFiles, judgeDecisions } from "../admission/consent.js";
import { hasDecidingKeys } from "../admission/safeguards.js";
import type { Decider, JournaledCall, ToolCall } from "../backend/backend.js";
import { referenceDigest } from "../backend/reference-digest.js";
import { messageOf, SealrunError } from "../contract/errors.js";
import { toolKey } from "../tools/key.js";
import type { CellJournal, JournaledRequest } from "./cell-journal.js";
import { asShown } from "./doubts.js";
import type { History } from "./history.js";
import type { LineOf } from "./lines.js";
import type { OpenCall } from "./progress.js";

export const isConfirmed = ({ confirm = [] }: LineOf<"start">, tool: string): boolean =>
  confirm.some((name) => toolKey(name) === toolKey(tool));

export function callToDecide({ program, runId }: LineOf<"start">, call: OpenCall): CallToDecide {
  return { ...call, programDigest: referenceDigest(program), runId };
}

/** Those that were offered since the call last used one up. */
export const offeredFor = ({ decisions = [], attempt }: OpenCall) =>
  decisions.filter((each) => each.attempt === attempt);

const distinct = (deciders: Decider[]) => [
  ...new Map(deciders.map((each) => [JSON.stringify(each), each])).values(),
];

/** Says of each call of one live run whether it may start. */
export class ConsentGate {
  readonly #start: LineOf<"start">;
  readonly #isApproveAPerson: boolean;
  readonly #verified = new Map<number, Decider>();
  readonly #deciders: Decider[];
  readonly #paused: JournaledCall[] = [];
  readonly #declined: string[] = [];

  constructor(start: LineOf<"start">, asksApproval: boolean | undefined, earlier: Decider[] = []) {
    this.#start = start;
    this.#isApproveAPerson = asksApproval === true && !hasDecidingKeys(start.safeguards);
    this.#deciders = [...earlier];
  }

  get ending(): CellJournal["consent"] {
    return {
      ...(this.#paused.length > 0 && { paused: this.#paused }),
      ...(this.#declined.length > 0 && { declined: this.#declined }),
      ...(this.#deciders.length > 0 && { deciders: distinct(this.#deciders) }),
    };
  }

  /** Every decision that the run has used, or may use. */
  get deciders(): Decider[] {
    return distinct([...this.#deciders, ...this.#verified.values()]);
  }

  /** Checks the decisions of the open calls against today's keys, before a resume starts. */
  async verify({ open }: History, { policy, warn }: JournaledRequest): Promise<void> {
    const files = deciderFiles(policy);
    for (const call of open.values()) {
      const decisions = offeredFor(call);
      if (decisions.length === 0) continue;
      if (!files) {
        const message = `call ${call.id} has a decision, which takes "deciders" or "approvers" to check`;
        throw new SealrunError("invalid_settings", message);
      }
      const judging = judgeDecisions(callToDecide(this.#start, call), decisions, files);
      const { decider, faults } = await judging.catch((error: unknown) => {
        throw new SealrunError("unavailable", `decisions cannot be checked: ${messageOf(error)}`);
      });
      for (const fault of faults) warn(fault);
      if (decider) this.#verified.set(call.id, decider);
    }
  }

  /** A decider's answer is given once. With "ask", it is for `approve` to say. */
  take({ id, tool, inputJson }: ToolCall): "go" | "ask" | "wait" | Decider {
    if (!isConfirmed(this.#start, tool.name)) return "go";
    if (this.#isApproveAPerson) return "ask";
    const decider = this.#verified.get(id);
    this.#verified.delete(id);
    if (decider) this.#deciders.push(decider);
    else this.#paused.push(asShown({ id, tool: tool.name, inputJson }, this.#start));
    if (decider?.answer === "no") this.#declined.push(tool.name);
    return decider ?? "wait";
  }
}
