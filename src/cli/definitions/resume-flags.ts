// What the operator says to do with the calls of a journal that are in doubt.
import type { Command } from "commander";
import { flagOf } from "../../config/table.js";
import { SealrunError } from "../../contract/errors.js";
import type { DoubtAnswer, OnDoubt } from "../../journal/doubts.js";
import { UsageError } from "../exit.js";
import { keyAndJson, repeatable, type RunFlags, wholeNumber } from "./flags.js";

export interface DoubtFlags {
  again?: number[];
  fail?: number[];
  result?: [callId: string, value: unknown][];
}

const FAILURE = "the call was interrupted, and the operator failed it";
const ADVICE =
  "Find out what happened. Then say what to do with each: --again N, --fail N or --result N=JSON.";

export function addDoubtFlags(command: Command): Command {
  return command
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
  { again = [], fail = [], result = [] }: DoubtFlags,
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
