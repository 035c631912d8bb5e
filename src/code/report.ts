// What a model gets back from a tool that runs its code.
import { isRecord } from "../plumbing/schema.js";
import { cutJson } from "./cut.js";
import type { CodeResult } from "./result.js";

export const DEFAULT_RESULT_CHARS = 24_000;
const LEAST_RESULT_CHARS = 2000;
/** Providers refuse a whole request over too many images, or over one that is too large. */
const MOST_IMAGES = 20;
const MOST_IMAGE_LENGTH = 5 * 2 ** 20;
const MEDIA_KEYS = ["type", "url", "data", "mimeType", "detail"];
const BASE64_URL = /^data:([^;,]+)(?:;[^,]*)?;base64,([A-Za-z0-9+/]*={0,2})$/i;

const NOT_UNDONE =
  'The calls that "calls" counts as returned took effect, and "done" has their inputs, apart from any that it marks as cut. Do not make them again. One that threw or was cancelled may have had an effect too.';

/** It holds only JSON, and no field that is empty. Only a run that failed has `calls`. */
export type CodeReport = Partial<
  Pick<CodeResult, "value" | "logs" | "output" | "error" | "paused" | "calls" | "done">
> &
  Pick<CodeResult, "category">;

export interface Media {
  type: "image" | "audio";
  mimeType: string;
  /** In base64. */
  data: string;
}

export function checkResultChars(most: number): number {
  if (Number.isInteger(most) && most >= LEAST_RESULT_CHARS) return most;
  throw new RangeError(
    `a result's most characters must be a whole number from ${LEAST_RESULT_CHARS}`,
  );
}

/** `JSON.stringify` alone would write an object with a key for each byte, and throw for a bigint. */
function spell(_key: string, value: unknown): unknown {
  if (typeof value === "bigint") return String(value);
  return value instanceof Uint8Array ? { base64: Buffer.from(value).toString("base64") } : value;
}

export function reportOf(result: CodeResult): CodeReport {
  const { category, value, logs, output, error, paused, calls, done } = result;
  const report = {
    category,
    value,
    error,
    paused,
    ...(error && !paused && Object.keys(calls).length > 0 && { calls, done }),
    ...(logs.length > 0 && { logs }),
    ...(output.length > 0 && { output }),
  };
  return JSON.parse(JSON.stringify(report, spell));
}

/** An item of a cell's output, or a block of an MCP result, if it holds its bytes in base64. */
export function mediaOf(item: unknown): Media | undefined {
  if (!isRecord(item) || (item.type !== "image" && item.type !== "audio")) return undefined;
  const { type, url = `data:${String(item.mimeType)};base64,${String(item.data)}` } = item;
  const [, mimeType, data] = BASE64_URL.exec(String(url)) ?? [];
  return mimeType && data && data.length % 4 === 0 ? { type, mimeType, data } : undefined;
}

/** A run remembers only its first inputs, and a model would repeat the calls that it does not find. */
function withMissingMarked(done: NonNullable<CodeReport["done"]>, calls: CodeReport["calls"]) {
  const marked = Object.entries(done).map(([tool, inputs]) => {
    const missing = (calls?.[tool]?.returned ?? 0) - inputs.length;
    const mark = `[cut: the inputs of ${missing} more calls that returned]`;
    return [tool, missing > 0 ? [...inputs, mark] : inputs];
  });
  return Object.fromEntries(marked);
}

/**
 * The report as JSON of at most `maxChars` characters. Media for which `isShown` is true go beside
 * it, wherever in the value or the output they were.
 */
export function forModel(report: CodeReport, maxChars: number, isShown: (media: Media) => boolean) {
  const media: Media[] = [];
  const liftMedia = (_key: string, value: unknown): unknown => {
    const found = mediaOf(value);
    if (!found) return value;
    const fits = media.length < MOST_IMAGES && found.data.length <= MOST_IMAGE_LENGTH;
    const mark =
      fits && isShown(found)
        ? `[${found.type}: attachment ${media.push(found)}]`
        : `[cut: ${found.mimeType}, which cannot be attached]`;
    const others = Object.entries(Object(value)).filter(([key]) => !MEDIA_KEYS.includes(key));
    return others.length === 0 ? mark : { ...Object.fromEntries(others), data: mark };
  };
  const { done, calls } = report;
  const told = {
    ...report,
    ...(done && { done: withMissingMarked(done, calls), note: NOT_UNDONE }),
  };
  const whole = JSON.stringify(told, liftMedia);
  if (whole.length <= maxChars) return { text: whole, media };
  const cut = `This had ${whole.length} characters, and each "[cut: …]" marks what is left out. The code itself ran as "category" says. Have it return less, such as totals or chosen fields.`;
  const shortened = cutJson(JSON.parse(whole), maxChars - JSON.stringify({ cut }).length);
  return { text: JSON.stringify({ ...Object(shortened), cut }), media };
}
