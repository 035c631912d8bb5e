import { setFlagsFromString } from "node:v8";
import { isInstant } from "../../contract/approval.js";
import { type AuditedRun, auditRuns } from "../../evidence/audit.js";
import { ChainCheck } from "../../evidence/chain-check.js";
import { visibleLine } from "../../plumbing/terminal.js";
import { readKey } from "../../receipt/keys.js";
import { Exit, UsageError, warn } from "../exit.js";

interface Flags {
  key?: string[];
  since?: string;
  until?: string;
  head?: string;
  json?: boolean;
}

const BATCH_LENGTH = 2 ** 16;

/** A day alone stands for that time of it. */
function instantOf(flag: string, text: string | undefined, timeOfDay: string): string | undefined {
  const instant = text?.replace(/^\d{4}-\d\d-\d\d$/, `$&T${timeOfDay}Z`);
  if (instant === undefined) return undefined;
  if (isInstant(instant)) return new Date(instant).toISOString();
  throw new UsageError(`${flag} must be a day or a time in UTC, as in 2030-01-31T12:00:00Z`);
}

function describe(run: AuditedRun): string {
  const { runId, name, digest, ending, approvers, deciders, resumes } = run;
  const facts = [
    `${run.startTime ?? run.endTime}  ${ending.padEnd(14)}  ${name ?? "a reference"} ${digest?.slice(0, 12) ?? "that is malformed"}`,
    `run ${runId}`,
    resumes && `resumes ${resumes}`,
    approvers.length > 0 && `approved by ${approvers.map(({ by }) => by).join(" and ")}`,
    ...deciders.map(({ callId, answer, by }) => `${answer} to call ${callId} by ${by}`),
    run.effects && "effects unknown",
    !run.isChained && "unchained",
  ];
  return facts.filter(Boolean).join(", ");
}

/** It waits for the reader, so that a long list takes no memory. */
const print = (text: string) => new Promise((done) => process.stdout.write(text, done));

export default async function (paths: string[], flags: Flags): Promise<number> {
  const since = instantOf("--since", flags.since, "00:00:00") ?? "";
  const until = instantOf("--until", flags.until, "23:59:59.999");
  if (until !== undefined && until < since) throw new UsageError("--until is before --since");
  const { head, json } = flags;
  if (head !== undefined && !/^[0-9a-f]{64}$/.test(head)) {
    throw new UsageError("--head must be the 64 hex digits that an audit printed");
  }
  // Over a long log V8 would grow its young generation to 128 MB, which is no faster.
  setFlagsFromString("--semi-space-growth-factor=1");
  const keys = (flags.key ?? []).map((path) => readKey(path, "public"));
  const check = new ChainCheck({ keys, since, head });
  const counts = { runs: 0, unknown: 0, unchained: 0 };
  let text = json ? '{"runs":[' : "";
  for (const run of auditRuns(paths, check)) {
    const [first = "", last = first] = [run.startTime, run.endTime].filter((time) => time !== null);
    if (last < since || first > (until ?? first)) continue;
    const separator = counts.runs++ > 0 ? ",\n" : "\n";
    text += json ? separator + visibleLine(JSON.stringify(run)) : `${visibleLine(describe(run))}\n`;
    if (run.ending === "unknown") counts.unknown++;
    if (!run.isChained) counts.unchained++;
    if (text.length < BATCH_LENGTH) continue;
    await print(text);
    text = "";
  }
  const { faults, last } = check;
  const lastHash = faults.length > 0 ? null : (last?.hash ?? null);
  const ending = json
    ? `\n],${JSON.stringify({ faults, lastHash }).slice(1)}`
    : `${counts.runs} run(s).${lastHash ? ` The last hash is ${lastHash}` : ""}`;
  await print(`${text}${ending}\n`);
  if (last && keys.length === 0) warn("the log is not signed, so only --head can show a rewrite");
  if (counts.unchained > 0) {
    warn(`${counts.unchained} run(s) were not chained or signed as they ran`);
  }
  if (counts.unknown > 0) warn(`${counts.unknown} run(s) began and have no end`);
  for (const fault of faults) warn(fault);
  if (faults.length > 0) return Exit.refused;
  return counts.unknown > 0 ? Exit.unknown : Exit.completed;
}
