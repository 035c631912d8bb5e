// Decides whether a cell may go to a worker. For a reference these are steps 1 and 2 of the contract,
// and then a program's approvals, grants and input. None of them touches a file beneath the root.
import { RULES } from "../contract/rules.js";
import type { CellSetup } from "../ipc/messages.js";
import type { JournalTerms } from "../journal/cell-journal.js";
import { ApprovalChecker } from "../policy/approvals.js";
import { findGrantFaults } from "../policy/grants.js";
import { withoutFormats } from "../schema/document.js";
import type { Attester } from "../seal/attester.js";
import type { Policy } from "../seal/authenticate.js";
import type { Program } from "../seal/program.js";
import { filesOf, isProgram } from "../seal/reference.js";
import type { Approver, CellRequest, Ending } from "../session/backend.js";
import { toolKey } from "../session/tool-key.js";
import { limitEnding } from "./limit-endings.js";
import type { Pool } from "./pool.js";

export interface Admission {
  pool: Pool;
  setupJson: string;
  source: string;
  approvers?: Approver[];
}

/** What a decision that takes time knows of its cell. */
export interface Candidate {
  /** What the cell's `load("input")` will give. */
  inputJson: string | undefined;
  tenant: string | undefined;
  /** Aborts if the cell ends first. */
  signal: AbortSignal;
}

export type Decision = Admission | Ending | ((cell: Candidate) => Promise<Admission | Ending>);

/** Resolves to why an input misses a schema, or to nothing if it fits. */
export type FindInputFault = (schema: object, cell: Candidate) => Promise<string | undefined>;

export function admitSource(
  { program: source, code }: Pick<CellRequest, "program" | "code">,
  terms: JournalTerms,
  pool: Pool,
  reuseKey?: number,
): Admission | Ending {
  const { limits } = terms;
  if (Buffer.byteLength(source) > limits.sourceBytes) return limitEnding("sourceBytes", limits);
  if (!code) return { pool, source, setupJson: setupJson(terms, { reuseKey }) };
  const setup = { reuseKey, allowEval: true, code: { text: source, dialect: code.dialect } };
  return { pool, source: "", setupJson: setupJson(terms, setup) };
}

export class ReferenceAdmission {
  readonly #policy: Policy;
  readonly #approvals: ApprovalChecker | undefined;
  readonly #findInputFault: FindInputFault;

  constructor(policy: Policy, findInputFault: FindInputFault) {
    const { approvers } = policy;
    this.#policy = policy;
    this.#approvals =
      approvers === undefined ? undefined : new ApprovalChecker({ ...policy, approvers });
    this.#findInputFault = findInputFault;
  }

  /** A program's `terms` are those that its grants have narrowed. */
  decide(
    { reference, refusal = "invalid_request" }: Attester,
    terms: JournalTerms,
    pool: Pool | undefined,
  ): Decision {
    if (!pool) return { category: "unavailable" };
    if (!reference) return { category: refusal };
    const admit = (imports?: Record<string, string>): Admission => {
      const sealed = { files: filesOf(reference), imports, policy: this.#policy };
      return { pool, source: "", setupJson: setupJson(terms, { sealed }) };
    };
    if (!isProgram(reference)) return this.#approvals ? { category: "policy_refused" } : admit();
    return async (cell) => {
      const review = await this.#approvals?.review(reference, cell.signal);
      if (review?.cause) {
        return { category: "approval_refused", approvers: [], cause: review.cause };
      }
      const category =
        review?.isApproved === false ? "approval_refused" : await this.#vet(reference, terms, cell);
      const decided: Admission | Ending = category ? { category } : admit(reference.imports ?? {});
      return review ? { ...decided, approvers: review.approvers } : decided;
    };
  }

  async #vet({ grants, input }: Program, terms: JournalTerms, cell: Candidate) {
    // A journal of version 1 may hold any tool that had the same key as its grant.
    const recorded = terms.journal?.setup.isVersion1 ? terms.tools.map(({ name }) => name) : [];
    const tools = grants.tools.map(
      (grant) => recorded.find((name) => toolKey(name) === toolKey(grant)) ?? grant,
    );
    if (findGrantFaults({ ...grants, tools }, terms).length > 0) return "policy_refused";
    const schema = input && (RULES[terms.rules].checksSchemas ? input : withoutFormats(input));
    const fault = schema && (await this.#findInputFault(schema, cell));
    return fault === undefined ? undefined : "input_refused";
  }
}

function setupJson(
  { rules, limits, allowEval, globals, journal, ...terms }: JournalTerms,
  own: Partial<CellSetup>,
): string {
  const tools = (journal?.catalogue ?? terms.tools).map(({ name, description, signature }) => ({
    name,
    description,
    signature,
  }));
  return JSON.stringify({
    rules,
    tools,
    limits,
    allowEval,
    globals,
    journal: journal?.setup,
    ...own,
  } satisfies CellSetup);
}
