// The one place that lets a cell go to a worker. For a reference these are steps 1 and 2 of the
// contract, and then a program's approvals, grants and input. None touches a file beneath the root.
import type { Approver, Ending, SessionEnding, ShownTool } from "../backend/backend.js";
import { limitEnding } from "../backend/limit-endings.js";
import type { Settings } from "../config/settings.js";
import type { Category } from "../contract/categories.js";
import { wireRefusal } from "../contract/refusals.js";
import { type CellKind, RULES } from "../contract/rules.js";
import type { CellSetup } from "../ipc/messages.js";
import { withoutFormats } from "../schema/document.js";
import type { Attester } from "../seal/attester.js";
import type { Program } from "../seal/program.js";
import { filesOf, isProgram } from "../seal/reference.js";
import { toolKey } from "../tools/key.js";
import { ApprovalChecker } from "./approvals.js";
import { findConsentFault } from "./consent.js";
import { findGrantFaults } from "./grants.js";
import { findDroppedSafeguards } from "./safeguards.js";
import type { RunRequest, Terms } from "./terms.js";

/** All that a worker is told to run, and what decides whether its messages are obeyed. */
export interface Plan {
  kind: CellKind;
  source: string;
  setup: CellSetup;
  gate: Pick<Attester, "screen">;
  approvers?: Approver[] | undefined;
  /** A model's code may have thousands of tools, so it is sent their descriptions only if it asks. */
  describeTools?: () => ShownTool[];
}

/** A refusal is the cell's ending. */
export type Verdict = Plan | SessionEnding;

/** What a check that takes time knows of its cell. */
export interface Candidate {
  /** What the cell's `load("input")` will give. */
  readonly inputJson: string | undefined;
  readonly tenant: string | undefined;
  readonly depth?: number;
  /** Aborts if the cell ends first. */
  readonly signal: AbortSignal;
}

/** Resolves to why an input misses a schema, or to nothing if it fits. */
export type FindInputFault = (
  schema: object,
  cell: Candidate,
  isClosed: boolean,
) => Promise<string | undefined>;

const refuse = (category: Category, reason?: string): Ending => ({ category, reason });

export class Admission {
  readonly #settings: Settings;
  readonly #approvals: ApprovalChecker | undefined;
  readonly #findInputFault: FindInputFault;

  constructor(settings: Settings, findInputFault: FindInputFault) {
    this.#settings = settings;
    const { approvers } = settings.policy;
    this.#approvals =
      approvers === undefined ? undefined : new ApprovalChecker({ ...settings.policy, approvers });
    this.#findInputFault = findInputFault;
  }

  /** Asked as a session opens, since Codex's protocols refuse there. */
  requireServed(kind: CellKind): void {
    if (kind === "reference" || !this.#settings.referenceOnly) return;
    throw wireRefusal("this host", "runs references only");
  }

  admit(request: RunRequest, terms: Terms, cell: Candidate): Verdict | Promise<Verdict> {
    const { root, policy } = this.#settings;
    const shown = request.recorded?.tools ?? terms.tools;
    const setup = setupOf(terms, request.kind === "code" ? [] : shown);
    if (request.kind !== "reference") {
      const { kind, text } = request;
      const { limits } = terms;
      if (Buffer.byteLength(text) > limits.sourceBytes) return limitEnding("sourceBytes", limits);
      if (request.kind !== "code") return unattested(kind, text, setup);
      const code = { text, dialect: request.dialect, keys: shown.map(({ name }) => toolKey(name)) };
      // A model's text is compiled by `Function`.
      const plan = unattested(kind, "", { ...setup, allowEval: true, code });
      return { ...plan, describeTools: () => setupOf(terms, shown).tools };
    }

    const { reference, refusal = "invalid_request" } = request.attester;
    if (root === undefined) return refuse("unavailable");
    if (!reference) return refuse(refusal);
    const imports = isProgram(reference) ? (reference.imports ?? {}) : undefined;
    const plan: Plan = {
      kind: "reference",
      source: "",
      setup: { ...setup, sealed: { files: filesOf(reference), imports, policy } },
      gate: request.attester,
    };
    const fault =
      findDroppedSafeguards(request.recorded?.safeguards, terms.safeguards) ??
      findConsentFault(policy, terms.confirm, request.canPause);
    if (fault) return refuse("policy_refused", fault);
    if (isProgram(reference)) return this.#admitProgram(reference, request, plan, cell);
    return this.#approvals ? refuse("policy_refused") : plan;
  }

  async #admitProgram(program: Program, request: RunRequest, plan: Plan, cell: Candidate) {
    const review = await this.#approvals?.review(program, cell.signal);
    const { approvers, cause, shortfall } = review ?? {};
    if (review?.isApproved === false) {
      const reason = shortfall && [shortfall, ...review.faults].join("; ");
      return { category: "approval_refused", approvers, cause, reason } satisfies Verdict;
    }
    return { ...((await this.#vet(program, request, plan, cell)) ?? plan), approvers };
  }

  async #vet({ grants, input }: Program, request: RunRequest, { setup }: Plan, cell: Candidate) {
    const faults = findGrantFaults(grants, { ...request, allowEval: setup.allowEval });
    if (faults.length > 0) return refuse("policy_refused", faults.join("; "));
    if (!input) return undefined;
    const { checksSchemas } = RULES[setup.rules];
    const schema = checksSchemas ? input : withoutFormats(input);
    const fault = await this.#findInputFault(schema, cell, checksSchemas);
    return fault === undefined ? undefined : refuse("input_refused", fault);
  }
}

/** A program that follows a journal is shown its tools as it first saw them. */
export function setupOf(terms: Terms, shown: readonly ShownTool[] = terms.tools): CellSetup {
  const tools = shown.map(({ name, description, signature }) => ({ name, description, signature }));
  return { ...terms, tools };
}

/** Such a cell proves nothing, so there is nothing for its effects to wait for. */
export function unattested(kind: Exclude<CellKind, "reference">, source: string, setup: CellSetup) {
  return { kind, source, setup, gate: { screen: () => true } } satisfies Plan;
}
