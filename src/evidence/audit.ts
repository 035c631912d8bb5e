// The runs of a log and its rotated files. Memory grows only with the runs that have no end.
import { closeSync, openSync } from "node:fs";
import * as v from "valibot";
import type { Approver, Decider } from "../backend/backend.js";
import { messageOf, SealrunError } from "../contract/errors.js";
import type { ChainCheck } from "./chain-check.js";
import { beginsAsEvidence, linesIn, readChained } from "./chain.js";
import { lastNoted } from "./chained-file.js";

/** A file's place among the others is told from this many of its lines. */
const PEEKED_LINES = 100;

const maybeText = v.nullish(v.string());
const person = { by: v.string(), fingerprint: v.string() };
const RunLine = v.object({
  time: v.string(),
  runId: v.string(),
  started: v.optional(v.boolean()),
  resumes: maybeText,
  pinName: maybeText,
  programName: maybeText,
  programDigest: maybeText,
  requestedSha256: maybeText,
  approvers: v.optional(v.array(v.object(person)), []),
  deciders: v.optional(
    v.array(v.object({ callId: v.number(), answer: v.picklist(["yes", "no"]), ...person })),
    [],
  ),
  paused: v.optional(v.array(v.number())),
  attestation: v.nullish(v.object({ category: v.string() })),
  effects: maybeText,
});

export interface AuditedRun {
  runId: string;
  name: string | null;
  /** A program's digest, or that of a source reference's file. */
  digest: string | null;
  /** A run that was refused has no start. */
  startTime: string | null;
  endTime: string | null;
  /** Its category, `paused`, or `unknown` if it has no end. */
  ending: string;
  effects: string | null;
  resumes: string | null;
  approvers: Approver[];
  deciders: Decider[];
  /** Whether the chain vouches for its lines. */
  isChained: boolean;
}

function runOf(line: v.InferOutput<typeof RunLine>, isChained: boolean, start?: AuditedRun) {
  const { runId, time, started, approvers, deciders } = line;
  return {
    runId,
    name: line.programName ?? line.pinName ?? null,
    digest: line.programDigest ?? line.requestedSha256 ?? null,
    startTime: started ? time : (start?.startTime ?? null),
    endTime: started ? null : time,
    ending: line.paused ? "paused" : (line.attestation?.category ?? "unknown"),
    effects: line.effects ?? null,
    resumes: line.resumes ?? start?.resumes ?? null,
    approvers: approvers.length > 0 ? approvers : (start?.approvers ?? []),
    deciders: deciders.length > 0 || line.attestation ? deciders : (start?.deciders ?? []),
    isChained: isChained && start?.isChained !== false,
  } satisfies AuditedRun;
}

function openLog(path: string, files: DisposableStack) {
  try {
    const rest = linesIn(files.adopt(openSync(path, "r"), closeSync));
    const first = [];
    for (let next; first.length < PEEKED_LINES && (next = rest.next().value);) first.push(next);
    if (first.length > 0 && !first.some(({ text }) => beginsAsEvidence(text))) {
      throw new Error(
        "it is not an evidence log, or has been compressed, reformatted or saved as UTF-16",
      );
    }
    const [link] = first.flatMap(({ text }) => readChained(text) ?? []);
    return {
      path,
      number: link?.number ?? 0,
      time: first[0]?.text.slice(0, 40) ?? "",
      first,
      rest,
    };
  } catch (error) {
    throw new SealrunError("invalid_settings", `cannot read ${path} (${messageOf(error)})`);
  }
}

/** Each run as it ends, and then those that have no end. `check` has its verdict once they are all taken. */
export function* auditRuns(paths: string[], check: ChainCheck): Generator<AuditedRun> {
  using files = new DisposableStack();
  const noted = lastNoted(paths);
  const logs = paths.map((path) => openLog(path, files));
  if (logs.every(({ first }) => first.length === 0)) {
    throw new SealrunError("invalid_settings", `${paths.join(" and ")} holds no line to check`);
  }
  const open = new Map<string, AuditedRun>();
  logs.sort((a, b) => a.number - b.number || a.time.localeCompare(b.time));
  for (const { path, first, rest } of logs) {
    for (const { text, row, isEnded } of [first, rest].values().flatMap((lines) => lines)) {
      const place = `line ${row} of ${path}`;
      const found = check.add(text, place, isEnded);
      if (!found) continue;
      const { success, output: line } = v.safeParse(RunLine, found.fields);
      if (!success) throw new SealrunError("invalid_request", `${place} is not evidence`);
      const run = runOf(line, found.isChained, open.get(line.runId));
      if (line.started) open.set(run.runId, run);
      else {
        open.delete(run.runId);
        yield run;
      }
    }
    check.endFile();
  }
  check.end(noted);
  yield* open.values();
}
