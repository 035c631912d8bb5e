import { referenceDigest } from "../../backend/reference-digest.js";
import { keyPrefixOf, type Line, type LineOf } from "../../journal/lines.js";
import type { Summary } from "../../journal/reader.js";
import { isProgram, referenceIn } from "../../seal/reference.js";
import { idempotencyKey } from "../../tools/key.js";
import type { SettingsFlags } from "../definitions/flags.js";
import { Exit, say } from "../exit.js";
import { journalsOf, settingsFrom } from "../inputs/settings.js";

const SHOWN_LENGTH = 500;

function subjectOf({ kind, program }: Pick<LineOf<"start">, "kind" | "program">): string {
  if (kind !== "reference") return kind === "code" ? "a model's code" : "raw source";
  const reference = referenceIn(program);
  if (!reference) return "a malformed reference";
  return isProgram(reference) ? `the program ${reference.name}` : reference.path;
}

function describeResume({ runId, retry, change, isNewCode }: LineOf<"resumed">): string {
  const { program } = change ?? {};
  const parts = [`resumed as run ${runId}`];
  if (retry) parts.push(`to retry call ${retry.join(" and ")}`);
  if (program && !isNewCode) parts.push("with other approvals");
  if (program && isNewCode) {
    const subject = subjectOf({ kind: "reference", program });
    parts.push(`with new code: ${subject}, digest ${referenceDigest(program)}`);
  }
  return parts.join(", ");
}

class Timeline {
  readonly #isFull: boolean;
  /** When each open call was last started. */
  readonly #startedAt = new Map<number, number>();
  readonly #paused = new Set<number>();
  #isCode = false;

  constructor(isFull: boolean) {
    this.#isFull = isFull;
  }

  add(line: Line): void {
    if (line.type === "start") this.#start(line);
    else if (line.type === "read") say(`store: ${line.key} = ${this.#cut(line.json)}`);
    else if (line.type === "checked") {
      if (line.json) {
        say(`${" ".repeat(13)}call ${line.id} was checked as ${this.#cut(line.json)}`);
      }
    } else if (line.type !== "timing") {
      say(`${(line.at / 1000).toFixed(3).padStart(9)} s  ${this.#describe(line)}`);
    }
  }

  #start(start: LineOf<"start">): void {
    const { runId, time, codex, store = [], kind, program } = start;
    this.#isCode = kind === "code";
    say(`run ${runId} of ${subjectOf(start)}, begun at ${time}`);
    if (kind === "reference") say(`digest ${referenceDigest(program)}`);
    if (codex) {
      say(`under Codex in ${codex.workspace}${codex.target ? `, on ${codex.target}` : ""}`);
    }
    if (kind !== "reference") say(`source: ${this.#cut(JSON.stringify(program))}`);
    for (const [key, json] of store) this.add({ type: "read", key, json });
  }

  #describe(line: Exclude<Line, { type: "start" | "read" | "checked" | "timing" }>): string {
    if (line.type === "call" || line.type === "again") this.#startedAt.set(line.id, line.at);
    switch (line.type) {
      case "call":
        return `call ${line.id}: ${line.tool}(${this.#value(line.inputJson)})`;
      case "again":
        return this.#paused.delete(line.id)
          ? `call ${line.id} was taken up again`
          : `call ${line.id} was made again`;
      case "paused":
        this.#paused.add(line.id);
        return `call ${line.id} was paused, and has not been made`;
      case "result":
        return this.#result(line);
      case "decision":
        return `call ${line.id} got a ${line.answer} in the name of ${line.by}`;
      case "decided":
        return `call ${line.id} was decided by ${line.by}, with the key ${line.fingerprint}: ${line.answer}`;
      case "resumed":
        return describeResume(line);
      case "end": {
        const why = line.limit ? `its limit ${line.limit}` : line.cause;
        return `ended as ${line.category}${why ? ` (${why})` : ""}`;
      }
    }
  }

  #result({ id, at, outcome, text, byOperator }: LineOf<"result">): string {
    const tookMs = at - (this.#startedAt.get(id) ?? at);
    this.#startedAt.delete(id);
    const how = byOperator ? "on the operator's word" : `after ${Math.round(tookMs)} ms`;
    if (outcome === "failed") return `call ${id} failed ${how}: ${this.#cut(JSON.stringify(text))}`;
    return `call ${id} returned ${how}: ${this.#value(text)}`;
  }

  /** Under `runCode` a value is a JSON string, which holds its JSON and then any bytes. */
  #value(json = ""): string {
    return this.#cut(this.#isCode && json !== "" ? String(JSON.parse(json)) : json);
  }

  #cut(text: string): string {
    const more = text.length - SHOWN_LENGTH;
    if (this.#isFull || more <= 0) return text;
    return `${text.slice(0, SHOWN_LENGTH)}… [${more} more characters; --full shows them]`;
  }
}

function printWhatIsLeft({ start, end, open, hasTornLine }: Summary): void {
  if (hasTornLine) say("The last line is torn, and was ignored.");
  if (!end) say("The run has no ending: it was killed, or is still going.");
  for (const { id, tool, isPaused } of open.values()) {
    const state = isPaused
      ? "was paused, and never started"
      : `has no result: it may have happened, with the key ${idempotencyKey(keyPrefixOf(start), id)}`;
    say(`Call ${id}, to ${tool}, ${state}.`);
  }
}

export default async function (
  path: string,
  flags: SettingsFlags & { full?: boolean },
): Promise<number> {
  using reader = await (await journalsOf(await settingsFrom(flags))).read(path);
  const timeline = new Timeline(flags.full ?? false);
  printWhatIsLeft(reader.summarize((line) => timeline.add(line)));
  return Exit.completed;
}
