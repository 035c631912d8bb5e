// Turns what a `runCode` cell emitted into its result.
import * as v from "valibot";
import type { Ending, JournaledCall, OutputItem, Usage } from "../backend/backend.js";
import { type CodeError, LOG_LEVELS, type LogLevel, Tag } from "../backend/code-protocol.js";
import type { Category } from "../contract/categories.js";
import { toolKey } from "../tools/key.js";
import { decodeValue, TooLarge } from "../values/values.js";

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

const DescribedError = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    name: v.string(),
    message: v.string(),
    code: v.exactOptional(v.string()),
    stack: v.exactOptional(v.string()),
    line: v.exactOptional(v.number()),
    column: v.exactOptional(v.number()),
  }),
);

const VALUE_TOO_LARGE =
  "the code ran, but the application has too little memory left for its value. Return less";
const VALUE_UNREADABLE = "the code ran, but its value changed while it was being written";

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

/** Code that has replaced the built-ins may have described its error in any way. */
function readError(text: string): CodeError | undefined {
  const { success, output } = v.safeParse(DescribedError, text);
  return success ? output : undefined;
}

function readValue(text: string): Pick<CodeResult, "value"> | Ending {
  try {
    using decoded = decodeValue(text, "the value");
    return { value: decoded.value };
  } catch (error) {
    if (error instanceof TooLarge) return { category: "limit_exceeded", error: VALUE_TOO_LARGE };
    return { category: "runtime_error", error: VALUE_UNREADABLE };
  }
}

/** Never throws, whatever the code made of its own output. */
export function toCodeResult(
  run: Ending & { output: OutputItem[] },
  unanswered: Set<string>,
): CodeResult {
  const result: CodeResult = { category: run.category, value: undefined, logs: [], output: [] };
  let valueText = "";
  let described: CodeError | undefined;
  for (const item of run.output) {
    const [tag, text] = item.type === "text" ? [item.text[0], item.text.slice(1)] : [];
    const level = LOG_LEVELS[Number(tag)];
    if (text === undefined) result.output.push(item);
    else if (level) result.logs.push({ level, text });
    else if (tag === Tag.value) valueText = text;
    else if (tag === Tag.error) {
      described = readError(text);
    }
    // The runtime's own note on a clip that was too short has no tag.
    else result.output.push(tag === Tag.output ? { type: "text", text } : item);
  }
  const ending = run.category === "completed" ? readValue(valueText) : run;
  if ("category" in ending) {
    result.category = ending.category;
    result.error = described ?? errorOf(ending, unanswered);
  } else result.value = ending.value;
  if (run.usage) result.usage = run.usage;
  if (run.paused) result.paused = run.paused;
  return result;
}
