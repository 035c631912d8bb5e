// Turns what a `runCode` cell emitted into its result.
import type { Category } from "../contract/categories.js";
import type { Ending, JournaledCall, OutputItem, Usage } from "./backend.js";
import { type CodeError, LOG_LEVELS, type LogLevel, Tag } from "./code-protocol.js";
import { toolKey } from "./tool-key.js";
import { type Base64, ValueCodec, type ValueRules } from "./value-codec.js";

export interface CodeResult {
  category: Category;
  /** What the code returned, if it completed. */
  value: unknown;
  logs: { level: LogLevel; text: string }[];
  /** What the code emitted with `text()`, `image()` and the other helpers. */
  output: OutputItem[];
  /** Present unless the category is `completed`. */
  error?: CodeError;
  usage?: Usage;
  /** The calls that wait for a person, if the run was cancelled for them. */
  paused?: JournaledCall[];
}

const NODE_BASE64: Base64 = {
  encode: (bytes) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("base64"),
  // A copy, since a small Buffer is a view of memory that others share.
  decode: (text) => new Uint8Array(Buffer.from(text, "base64")),
};

export const codecFor = (rules: ValueRules): ValueCodec => new ValueCodec(rules, NODE_BASE64);

const ERROR_NAMES: Partial<Record<Category, string>> = {
  timed_out: "TimeoutError",
  cancelled: "AbortError",
  limit_exceeded: "LimitError",
};

/** For a cell that was ended from outside, and so described nothing itself. */
function errorOf({ category, error = category }: Ending, unanswered: Set<string>): CodeError {
  const names = [...unanswered].map((name) => `tools.${toolKey(name)}`).join(", ");
  const waiting =
    names && `, while it was waiting for ${names}. Such a call may still have had its effect`;
  return { name: ERROR_NAMES[category] ?? "Error", message: error + waiting };
}

export function toCodeResult(
  run: Ending & { output: OutputItem[] },
  codec: ValueCodec,
  unanswered: Set<string>,
): CodeResult {
  const { category, usage } = run;
  const result: CodeResult = { category, value: undefined, logs: [], output: [] };
  let described: CodeError | undefined;
  for (const item of run.output) {
    const [tag, text] = item.type === "text" ? [item.text[0], item.text.slice(1)] : [];
    const level = LOG_LEVELS[Number(tag)];
    if (text === undefined) result.output.push(item);
    else if (level) result.logs.push({ level, text });
    else if (tag === Tag.value && category === "completed") result.value = codec.decode(text);
    else if (tag === Tag.error) described = JSON.parse(text);
    // The runtime's own note on a clip that was too short has no tag.
    else if (tag !== Tag.value) {
      result.output.push(tag === Tag.output ? { type: "text", text } : item);
    }
  }
  if (category !== "completed") result.error = described ?? errorOf(run, unanswered);
  if (usage) result.usage = usage;
  if (run.paused) result.paused = run.paused;
  return result;
}
