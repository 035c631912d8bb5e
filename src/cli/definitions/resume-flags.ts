// What the operator says to do with the calls of a journal that failed or are in doubt.
import type { Command } from "commander";
import { flagOf } from "../../config/table.js";
import { SealrunError } from "../../contract/errors.js";
import type { DoubtAnswer, OnDoubt } from "../../journal/doubts.js";
import { UsageError } from "../exit.js";
import {
  JOURNAL_FILE,
  JSON_OUTPUT,
  keyAndJson,
  repeatable,
  type RunFlags,
  wholeNumber,
} from "./flags.js";

export interface ResumeFlags {
  retry?: number[];
  program?: string;
  again?: number[];
  fail?: number[];
  result?: [callId: string, value: unknown][];
}

const FAILURE = "the call was interrupted, and the operator failed it";
const ADVICE =
  'Find out what happened, with the inputs that "sealrun show" prints. Then say what to do with each: --again N, --fail N or --result N=JSON.';

export function addResumeFlags(command: Command): Command {
  return command
    .description("go on with a recorded run that did not finish, and repeat no call that was done")
    .argument(...JOURNAL_FILE)
    .option(...JSON_OUTPUT)
    .option("--retry <n>", "make a call that failed again; repeatable", repeatable(wholeNumber))
    .option("--program <file>", "go on with this reference, which must make the recorded calls")
    .option(
      "--again <n>",
      "make a call that is in doubt again; repeatable",
      repeatable(wholeNumber),
    )
    .option("--fail <n>", "let that call fail; repeatable", repeatable(wholeNumber))
    .option("--result <n=json>", "give that call this result; repeatable", repeatable(keyAndJson));
}

/** A flag for any other call is a mistake, which must not pass in silence. */
export function doubtAnswers(
  { again = [], fail = [], result = [] }: ResumeFlags,
  inDoubt: { id: number }[],
): OnDoubt {
  const given: [callId: number | string, answer: DoubtAnswer][] = [
    ...again.map((id): [number, DoubtAnswer] => [id, "again"]),
    ...fail.map((id): [number, DoubtAnswer] => [id, { error: FAILURE }]),
    ...result.map(([id, value]): [string, DoubtAnswer] => [id, { result: value }]),
  ];
  const known = new Set(inDoubt.map(({ id }) => String(id)));
  const answers = new Map<string, DoubtAnswer>();
  for (const [id, answer] of given) {
    if (!known.has(String(id))) throw new UsageError(`call ${id} is not in doubt`);
    if (answers.has(String(id))) throw new UsageError(`call ${id} is given two answers`);
    answers.set(String(id), answer);
  }
  return ({ callId }) => answers.get(String(callId));
}

/** For the `catch` of a step that names the calls in doubt. */
export function adviseOnDoubts(error: unknown): never {
  if (!(error instanceof SealrunError) || error.code !== "outcome_unknown") throw error;
  throw new SealrunError(error.code, `${error.message}\n${ADVICE}`);
}

/** For the journal of source that was not pinned, which nothing attests. */
export function refuseAttestingFlags(flags: RunFlags): void {
  for (const name of ["attestation", "receipt", "signingKey", "evidence"] as const) {
    if (flags[name] === undefined) continue;
    throw new UsageError(`${flagOf(name)} needs the journal of a reference, and this run had none`);
  }
}
