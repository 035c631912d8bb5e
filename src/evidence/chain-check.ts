// Follows the chain through the lines of a log, and says what has been done to it.
import type { KeyObject } from "node:crypto";
import { SealrunError } from "../contract/errors.js";
import { orElse } from "../plumbing/or-else.js";
import { isLineSignedBy } from "../receipt/keys.js";
import {
  type ChainedLine,
  isPartOfOneLine,
  type Link,
  previousOf,
  readChained,
  withLoose,
} from "./chain.js";

const MOST_FAULTS = 20;
/** No line from before the chain has one of these. */
const CHAIN_FIELDS = ["number", "previous", "hash", "started"];

/** The lines since the last chained one. */
const NO_LOOSE = {
  digest: "",
  /** What is wrong with them, unless a chained line follows and covers them. */
  fault: undefined as string | undefined,
  isAllTorn: true,
};

export interface CheckOptions {
  keys: KeyObject[];
  /** Damage to lines that are provably older is left out. It is an ISO time, as they have. */
  since?: string | undefined;
  head?: string | undefined;
}

function addTo(faults: string[], fault: string): void {
  if (faults.length < MOST_FAULTS) faults.push(fault);
}

export class ChainCheck {
  /** Only the first few. */
  readonly faults: string[] = [];
  last: Link | undefined;
  readonly #options: CheckOptions;
  /** Faults that the next sound line will date. */
  #undated: string[] = [];
  /** The latest time that a line has claimed since the last sound one. An added line can lie anywhere. */
  #claimedTime = "";
  #loose = NO_LOOSE;
  /** The fault of a log that began without a key, unless a signed line follows and covers that part. */
  #unsignedStart: string | undefined;
  #hasSigned = false;
  #hasHead = false;

  constructor(options: CheckOptions) {
    this.#options = options;
  }

  /** Gives the line's fields, unless it has been changed or torn. */
  add(text: string, place: string, isEnded: boolean) {
    const line = readChained(text);
    if (line) return { fields: line, isChained: this.#link(line, place) };
    const fields: object | undefined = orElse(() => Object(JSON.parse(text)), undefined);
    const loose = (this.#loose = { ...this.#loose, digest: withLoose(this.#loose.digest, text) });
    const isOld = fields && "runId" in fields && !CHAIN_FIELDS.some((name) => name in fields);
    if (!isOld && (fields || !isPartOfOneLine(text))) {
      addTo(this.#undated, `${place} has been changed or reformatted, or is not evidence`);
      return undefined;
    }
    if (fields) loose.isAllTorn = false;
    if (fields && "time" in fields) this.#claim(String(fields.time));
    if (loose.isAllTorn && !isEnded) loose.fault = undefined;
    else if (this.last !== undefined || text.includes('"previous":"')) {
      loose.fault = `${place} is not in the chain, so it has been added or changed`;
    }
    return fields && { fields, isChained: false };
  }

  endFile(): void {
    if (this.#loose.fault) addTo(this.#undated, this.#loose.fault);
    this.#loose = NO_LOOSE;
  }

  /** `noted` is the last line that the writers remembered, before any file was read. */
  end(noted: Link | undefined): void {
    const { head, since = "" } = this.#options;
    if (this.#unsignedStart) addTo(this.#undated, this.#unsignedStart);
    if (noted && noted.number > (this.last?.number ?? 0) && noted.time >= since) {
      const fault = `lines were written up to number ${noted.number} at ${noted.time}, so the log's end has been cut, or a later file was left out`;
      addTo(this.#undated, fault);
    }
    if (head !== undefined && !this.#hasHead) {
      this.faults.push(`no sound line has the hash ${head}, so the log has been cut or replaced`);
    }
    for (const fault of this.#undated) addTo(this.faults, fault);
  }

  #claim(time: string): void {
    if (time > this.#claimedTime) this.#claimedTime = time;
  }

  #link(line: ChainedLine, place: string): boolean {
    const { since = "", head } = this.#options;
    const { number, hash, previous, previousTime = line.time } = line;
    const expected = (this.last?.number ?? 0) + 1;
    const fitsPrevious = previous === previousOf(this.last, this.#loose.digest);
    this.#loose = NO_LOOSE;
    if (number < expected) {
      addTo(this.faults, `${place} is number ${number}, which is repeated or out of order`);
      return false;
    }
    if (this.#undated.length === 0 && (number > expected || !fitsPrevious)) {
      this.#undated.push(describeBreak(line, expected, place));
    }
    this.last = line;
    const fault = this.#findSignatureFault(line);
    this.#claim(fault ? line.time : previousTime);
    if (fault) {
      if (this.#hasSigned || line.signature) addTo(this.#undated, `${place} ${fault}`);
      else this.#unsignedStart ??= `${place} ${fault}`;
      return false;
    }
    [this.#hasSigned, this.#unsignedStart] = [true, undefined];
    if (this.#claimedTime >= since) for (const each of this.#undated) addTo(this.faults, each);
    [this.#undated, this.#claimedTime] = [[], ""];
    this.#hasHead ||= hash === head;
    return true;
  }

  #findSignatureFault({ hash, signature }: ChainedLine): string | undefined {
    const { keys } = this.#options;
    if (signature === undefined) return keys.length > 0 ? "is not signed" : undefined;
    if (keys.length === 0) {
      throw new SealrunError("invalid_settings", "the log is signed, so give its signers' keys");
    }
    if (keys.some((key) => isLineSignedBy(hash, signature, key))) return undefined;
    return "was signed with none of the given keys";
  }
}

function describeBreak({ number, previousTime }: ChainedLine, expected: number, place: string) {
  if (number === expected) return `${place} does not follow from what comes before it`;
  const lines =
    number - expected > 1 ? `numbers ${expected} to ${number - 1}` : `number ${expected}`;
  const advice = expected === 1 ? ". Give the earlier files too, or a later --since" : "";
  return `${place} lacks ${lines} before it, written up to ${previousTime}${advice}`;
}
