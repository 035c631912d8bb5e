// Turns what a `runCode` cell emitted into its result.
import * as v from "valibot";
import type {
  Ending,
  JournaledCall,
  OutputItem,
  SessionEnding,
  Usage,
} from "../backend/backend.js";
import { type CodeError, LOG_LEVELS, type LogLevel, Tag } from "../backend/code-protocol.js";
import type { Category } from "../contract/categories.js";
import { toolKey } from "../tools/key.js";
import type { ToolRunner } from "../tools/runner.js";
import type { CallCounts } from "../tools/tally.js";
import { decodeValue, TooLarge } from "../values/values.js";

export interface LogLine {
  level: LogLevel;
  text: string;
}

export interface CodeResult {
  category: Category;
  /** What the code returned, if it completed. */
  value: unknown;
  logs: LogLine[];
  /** What the code emitted with `text()`, `image()` and the other helpers. */
  output: OutputItem[];
  /** Present unless the category is `completed`. */
  error?: CodeError;
  calls: CallCounts;
  /** If the code failed: for each tool that is not read-only, the inputs of its first calls that returned. */
  done?: Record<string, unknown[]>;
  /** The store as the run left it. A session that was opened by hand keeps its store itself. */
  store?: Record<string, unknown>;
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
function errorOf(
  { category, error = category }: Ending,
  unanswered: Iterable<string> = [],
): CodeError {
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

/** Reads the value and the store's entries, which share the room that the application has. */
function readValues(
  valueText: string,
  entries: SessionEnding["store"],
): Pick<CodeResult, "value" | "store"> | Ending {
  using claims = new DisposableStack();
  const read = (text: string) => claims.use(decodeValue(text, "the value")).value;
  try {
    const store = entries && Object.fromEntries(entries.map(([key, json]) => [key, read(json)]));
    return { value: read(valueText), ...(store && { store }) };
  } catch (error) {
    return error instanceof TooLarge
      ? { category: "limit_exceeded", error: VALUE_TOO_LARGE }
      : { category: "runtime_error", error: VALUE_UNREADABLE };
  }
}

export function logLineOf(item: OutputItem): LogLine | undefined {
  const level = item.type === "text" ? LOG_LEVELS[Number(item.text[0])] : undefined;
  return level && item.type === "text" ? { level, text: item.text.slice(1) } : undefined;
}

/** Never throws, whatever the code made of its own output. A framework's code has no `tools`. */
export function toCodeResult(
  run: SessionEnding & Pick<CodeResult, "output" | "calls">,
  tools: Pick<ToolRunner, "unanswered" | "done"> | undefined,
): CodeResult {
  const { category, calls } = run;
  const result: CodeResult = { category, value: undefined, logs: [], output: [], calls };
  let valueText = "";
  let described: CodeError | undefined;
  for (const item of run.output) {
    const [tag, text] = item.type === "text" ? [item.text[0], item.text.slice(1)] : [];
    const line = logLineOf(item);
    if (text === undefined) result.output.push(item);
    else if (line) result.logs.push(line);
    else if (tag === Tag.value) valueText = text;
    else if (tag === Tag.error) {
      described = readError(text);
    }
    // The runtime's own note on a clip that was too short has no tag.
    else result.output.push(tag === Tag.output ? { type: "text", text } : item);
  }
  const values = readValues(category === "completed" ? valueText : "", run.store);
  if (!("category" in values)) Object.assign(result, values);
  const failure = category === "completed" ? "category" in values && values : run;
  if (failure) {
    result.category = failure.category;
    result.error = described ?? errorOf(failure, tools?.unanswered);
    const done = run.paused ? {} : (tools?.done ?? {});
    if (Object.keys(done).length > 0) result.done = done;
  }
  if (run.usage) result.usage = run.usage;
  if (run.paused) result.paused = run.paused;
  return result;
}
