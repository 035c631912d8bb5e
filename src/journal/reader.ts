// Reads a journal a piece at a time, so memory does not grow with its length.
import { closeSync, constants, fstatSync, openSync, readSync } from "node:fs";
import * as v from "valibot";
import { messageOf, SealrunError } from "../contract/errors.js";
import { type History, historyOf, noteHistory } from "./history.js";
import {
  chainHash,
  HASH_FIELD,
  HASH_FIELD_LENGTH,
  JOURNAL_VERSIONS,
  type Line,
  LineSchema,
  withHash,
} from "./lines.js";
import { noteLine } from "./progress.js";

const CHUNK_BYTES = 2 ** 16;
const NEWLINE = 0x0a;
const LineText = v.pipe(v.string(), v.parseJson(), LineSchema);

/** What a whole journal comes to. */
export interface Summary extends History {
  /** The store as the run saw it, as JSON text. */
  store: Map<string, string>;
  /** That of the last whole line, and so of the whole journal. */
  hash: string;
  /** Where that line's text ends, before any newline. */
  endOfText: number;
  hasTornLine: boolean;
}

export function openJournalFile(path: string, flags = constants.O_RDONLY): number {
  let descriptor;
  try {
    descriptor = openSync(path, flags | constants.O_NONBLOCK);
  } catch (cause) {
    const message = `cannot open the journal ${path} (${messageOf(cause)})`;
    throw new SealrunError("invalid_settings", message, { cause });
  }
  if (fstatSync(descriptor).isFile()) return descriptor;
  closeSync(descriptor);
  throw new SealrunError("invalid_settings", `the journal ${path} is not a regular file`);
}

export class JournalReader implements Disposable {
  readonly name: string;
  readonly descriptor: number;

  constructor(name: string, descriptor = openJournalFile(name)) {
    this.name = name;
    this.descriptor = descriptor;
  }

  /** Checks every line, and throws `invalid_request` for any damage. `visit` hears each good one. */
  summarize(visit?: (line: Line, before: History | undefined, hash: string) => void): Summary {
    const whole = { store: new Map<string, string>(), hash: "", endOfText: 0, hasTornLine: false };
    let history: History | undefined;
    let number = 0;
    for (const { text, endOfText, hasNewline } of this.#texts(Infinity)) {
      // A line whose newline alone is damaged was whole, and its call may have been made.
      whole.hasTornLine = !hasNewline && !HASH_FIELD.test(text);
      if (whole.hasTornLine) break;
      const body = text.slice(0, -HASH_FIELD_LENGTH);
      const hash = chainHash(whole.hash, body);
      const line = this.#check(text, ++number, text === withHash(body, hash));
      visit?.(line, history, hash);
      if (line.type === "start") [history, whole.store] = [historyOf(line), new Map(line.store)];
      else if (line.type === "read") whole.store.set(line.key, line.json);
      else if (history) {
        noteHistory(history, line, number);
        noteLine(history, line);
      }
      whole.hash = hash;
      whole.endOfText = endOfText;
    }
    if (history) return { ...history, ...whole };
    const advice = "If a run made it, that run called no tool: remove it, and run again";
    throw new SealrunError("invalid_request", `${this.name} has no line of a journal. ${advice}`);
  }

  /** The lines that a summary has vouched for, and that still count. */
  *lines({ endOfText, voided }: Summary): Generator<Line, undefined> {
    let number = 0;
    for (const { text } of this.#texts(endOfText)) {
      if (!voided.has(++number)) yield JSON.parse(text);
    }
  }

  [Symbol.dispose](): void {
    closeSync(this.descriptor);
  }

  #check(text: string, number: number, fitsChain: boolean): Line {
    const refuse = (fault: string) => new SealrunError("invalid_request", `${this.name} ${fault}`);
    const [, version] = number === 1 ? (/"version":"(sealrun-journal-v\d+)"/.exec(text) ?? []) : [];
    if (number === 1 && !version) throw refuse("is not a journal, or is damaged at line 1");
    if (version && !JOURNAL_VERSIONS.some((known) => known === version)) {
      const message = `${this.name} is a ${version}; only ${JOURNAL_VERSIONS.join(" and ")} are known`;
      throw new SealrunError("unsupported_version", message);
    }
    if (!fitsChain) throw refuse(`is damaged at line ${number}${editorsTrace(text)}`);
    const result = v.safeParse(LineText, text);
    if (result.success && (result.output.type === "start") === (number === 1)) return result.output;
    throw refuse(`has something at line ${number} that no journal holds`);
  }

  *#texts(limit: number): Generator<{ text: string; endOfText: number; hasNewline: boolean }> {
    let earlier: Buffer[] = [];
    let position = 0;
    for (let chunk; (chunk = this.#read(position, limit)).length > 0; position += chunk.length) {
      let from = 0;
      for (let to; (to = chunk.indexOf(NEWLINE, from)) >= 0; from = to + 1, earlier = []) {
        const text =
          earlier.length === 0
            ? chunk.toString("utf8", from, to)
            : Buffer.concat([...earlier, chunk.subarray(from, to)]).toString();
        yield { text, endOfText: position + to, hasNewline: true };
      }
      if (from < chunk.length) earlier.push(chunk.subarray(from));
    }
    if (earlier.length === 0) return;
    yield { text: Buffer.concat(earlier).toString(), endOfText: position, hasNewline: false };
  }

  #read(position: number, limit: number): Buffer {
    const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, limit - position));
    return chunk.subarray(0, readSync(this.descriptor, chunk, { position }));
  }
}

function editorsTrace(text: string): string {
  if (text.endsWith("\r")) return ", whose line ending has been changed to CRLF";
  if (text.startsWith("\uFEFF")) return ", which starts with a byte order mark";
  return text === "" ? ", which is empty" : "";
}
