// What was thrown, as an error that points into the model's text and says what to do.
import type { CodeError } from "../../../backend/code-protocol.js";
import { nearestNames } from "../../../plumbing/nearest.js";
import { type Body, placeOf, TextFault, USE_THE_TOOLS } from "./body.js";
import { HEADER_LINES, SCRIPT_NAME } from "./forms.js";

const MAX_MESSAGE_LENGTH = 8192;
const FRAME = new RegExp(`^ {4}at (?:(.*) \\()?${SCRIPT_NAME}:(\\d+):(\\d+)\\)?$`);
const WANTS_THE_OUTSIDE =
  /\b(fetch|require|process|XMLHttpRequest|WebSocket) is not (defined|a function)$|^unsupported import in exec$/;
const UNKNOWN_TOOL = /^tools\.(\S+) is not a function$/;
const MOST_TOOLS_NAMED = 40;

export interface Scene {
  body: Body | undefined;
  /** Those of its tools. */
  keys: string[];
  /** A journal of that version records the advice of its time. */
  isVersion1: boolean;
  /** A framework's own users read its errors, so they stay as they were thrown. */
  givesAdvice: boolean;
}

/** Undefined if reading it throws, as a getter or a `toString` of the code's may. */
export function textOf(read: () => unknown): string | undefined {
  try {
    const value = read();
    // oxlint-disable-next-line typescript/no-base-to-string -- any text is better than none
    return value === undefined ? undefined : String(value);
  } catch {
    return undefined;
  }
}

function framesOf(stack: string, { body }: Scene) {
  const inserted = body?.inserted && {
    ...placeOf(body.source, body.inserted.at),
    length: body.inserted.length,
  };
  return stack.split("\n").flatMap((frame) => {
    const [, caller = "", lineText, columnText] = FRAME.exec(frame) ?? [];
    if (lineText === undefined) return [];
    const line = Number(lineText) - HEADER_LINES;
    let column = Number(columnText);
    if (line === inserted?.line && column >= inserted.column) {
      column = Math.max(column - inserted.length, inserted.column);
    }
    column += body?.indent ?? 0;
    const place = `${SCRIPT_NAME}:${line}:${column}`;
    const isNameless = /^(async ?)?(eval|anonymous)?$/.test(caller);
    return [{ line, column, text: `\n    at ${isNameless ? place : `${caller} (${place})`}` }];
  });
}

function withAdvice(message: string, { keys, isVersion1 }: Scene): string {
  if (WANTS_THE_OUTSIDE.test(message)) return `${message}. ${USE_THE_TOOLS}`;
  // A run that follows a journal of version 1 has no `Buffer`, and its record includes this advice.
  if (message === "Buffer is not defined") {
    return `${message}. Use Uint8Array, TextEncoder, atob and btoa.`;
  }
  const [, typed] = UNKNOWN_TOOL.exec(message) ?? [];
  if (typed === undefined) return message;
  if (!isVersion1 && keys.length > 0) return `${message}. ${nearestNames(typed, keys)}.`;
  const more = keys.length > MOST_TOOLS_NAMED ? ", and more in ALL_TOOLS" : "";
  return `${message}. The tools are: ${keys.slice(0, MOST_TOOLS_NAMED).join(", ") || "none"}${more}.`;
}

export function describeThrown(thrown: unknown, scene: Scene): CodeError {
  const field = (key: string) => textOf(() => Object(thrown)[key]);
  const name = field("name") ?? "Error";
  const isData = scene.givesAdvice && typeof thrown === "object" && thrown !== null;
  let message =
    field("message") ??
    (isData ? textOf(() => JSON.stringify(thrown)) : undefined) ??
    textOf(() => String(thrown)) ??
    "[object Object]";
  if (scene.givesAdvice) {
    const isLong = message.length > MAX_MESSAGE_LENGTH;
    message = isLong
      ? `${message.slice(0, MAX_MESSAGE_LENGTH)}… (cut)`
      : withAdvice(message, scene);
  }
  const error: CodeError = { name, message };
  const code = field("code");
  if (code !== undefined) error.code = code;
  // Nothing has run before there is a body, so only then is it safe to look at a prototype.
  if (!scene.body) {
    return thrown instanceof TextFault && typeof thrown.at === "object"
      ? { ...error, ...thrown.at }
      : error;
  }
  const stack = field("stack");
  if (stack === undefined) return error;
  const frames = framesOf(stack, scene);
  const [top] = frames;
  error.stack = `${name}: ${message}${frames.map((frame) => frame.text).join("")}`;
  return top ? { ...error, line: top.line, column: top.column } : error;
}
