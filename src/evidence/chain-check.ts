// Follows the chain through the lines of a log, and says what has been done to it.
import type { KeyObject } from "node:crypto";
import { SealrunError } from "../contract/errors.js";
import { orElse } from "../plumbing/or-else.js";
import { isLineSignedBy } from "../receipt/keys.js";
import {
  beginsAsEvidence,
  type ChainedLine,
  type Link,
  previousOf,
  readChained,
  withLoose,
} from "./chain.js";

const MOST_FAULTS = 20;
const CHAIN_FIELDS = ["number", "previous", "hash"];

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
  #loose = "";
  /** What is wrong with the loose lines, unless a chained line follows and covers them. */
  #uncovered: string | undefined;
  #hasHead = false;

  constructor(options: CheckOptions) {
    this.#options = options;
  }

  /** Gives the line's fields, unless it has been changed or torn. */
  add(text: string, place: string, isEnded: boolean) {
    const line = readChained(text);
    if (line) return { fields: line, isChained: this.#link(line, place) };
    this.#loose = withLoose(this.#loose, text);
    const fields: object | undefined = orElse(() => Object(JSON.parse(text)), undefined);
    const isOld = fields && "runId" in fields && !CHAIN_FIELDS.some((name) => name in fields);
    if (!isOld && (fields || !beginsAsEvidence(text))) {
      addTo(this.#undated, `${place} has been changed or reformatted, or is not evidence`);
      return undefined;
    }
    const isHalfWritten = !fields && !isEnded;
    const isInChain = this.last !== undefined || text.includes('"previous":"');
    const fault = `${place} is not in the chain, so it has been added or changed`;
    this.#uncovered = isHalfWritten || !isInChain ? this.#uncovered : fault;
    return fields && { fields, isChained: false };
  }

  endFile(): void {
    if (this.#uncovered) addTo(this.#undated, this.#uncovered);
    [this.#loose, this.#uncovered] = ["", undefined];
  }

  end(): void {
    const { head } = this.#options;
    if (head !== undefined && !this.#hasHead) {
      this.faults.push(`no sound line has the hash ${head}, so the log has been cut or replaced`);
    }
    for (const fault of this.#undated) addTo(this.faults, fault);
  }

  #link(line: ChainedLine, place: string): boolean {
    const { since = "", head } = this.#options;
    const { number, hash, previous, previousTime = line.time } = line;
    const expected = (this.last?.number ?? 0) + 1;
    const fitsPrevious = previous === previousOf(this.last, this.#loose);
    [this.#loose, this.#uncovered] = ["", undefined];
    if (number < expected) {
      addTo(this.faults, `${place} is number ${number}, which is repeated or out of order`);
      return false;
    }
    if (this.#undated.length === 0 && (number > expected || !fitsPrevious)) {
      this.#undated.push(describeBreak(line, expected, place));
    }
    this.last = line;
    const fault = this.#findSignatureFault(line);
    if (fault) {
      addTo(this.#undated, `${place} ${fault}`);
      return false;
    }
    if (previousTime >= since) for (const each of this.#undated) addTo(this.faults, each);
    this.#undated = [];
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
