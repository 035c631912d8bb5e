// Shell commands for a job under Codex. It needs the tools exec_command and write_stdin.

/** The longest that each tool waits. Both return as soon as the command ends. */
const START_MS = 30_000;
const POLL_MS = 300_000;
/** Codex keeps 1 MiB of output, and counts four bytes as a token. */
const CAP_TOKENS = 2 ** 18;
const SHOWN_LENGTH = 2000;

/** An escaped character, a closed quotation with no command in it, or a plain `${NAME}`. */
const CLOSED = /\\.|'[^']*'|"(?:\\.|[^"\\`$]|\$\{\w+\}|\$(?![({[]|\\\n))*"|\$\{\w+\}/gs;
/** After any of these, a single quote might not begin a quotation. A NUL stands for a closed part. */
// oxlint-disable-next-line no-control-regex -- no command can hold a NUL
const OPEN = /['"`\\#]|<<|\(\(|\$(?:[{[\0]|$)/;

export class ShellError extends Error {
  name = "ShellError";

  constructor(fault, { command, exitCode, output, isCut }) {
    const tail = output.slice(-SHOWN_LENGTH).trim();
    super(`${JSON.stringify(command.slice(0, SHOWN_LENGTH))} ${fault}${tail && `:\n${tail}`}`);
    Object.assign(this, { command, exitCode, output, isCut });
  }
}

function quote(value) {
  if (typeof value !== "string" && typeof value !== "bigint" && !Number.isFinite(value)) {
    const shown = value === null || typeof value === "number" ? value : typeof value;
    throw new TypeError(`sh takes strings, finite numbers and arrays of them, but got ${shown}`);
  }
  const word = String(value);
  if (word.includes("\0") || !word.isWellFormed()) {
    throw new TypeError("sh cannot pass a NUL or a lone surrogate to a command");
  }
  return `'${word.replaceAll("'", `'\\''`)}'`;
}

function commandOf(template, values) {
  if (!Array.isArray(template?.raw)) {
    throw new TypeError("sh is a template tag: write sh`ls ${path}`, with no parentheses");
  }
  // Backslashes are the shell's, except in the two escapes that a template cannot do without.
  const parts = template.raw.map((part) =>
    part.replaceAll(/\\(`|\$\{)|\\./gs, (all, own) => own ?? all),
  );
  const words = values.map((value, index) => {
    const [before, after] = [parts[index], parts[index + 1]];
    const bare = before.replaceAll(CLOSED, (closed) => (closed === "\\\n" ? "" : "\0"));
    if (OPEN.test(bare)) {
      throw new TypeError(
        `sh cannot quote a value after ${JSON.stringify(before)}. Put no quotes around a value, ` +
          `and set a variable to it first if it follows #, <<, ((, \${, a backtick or "$(`,
      );
    }
    if (!Array.isArray(value)) return quote(value);
    // An empty array would turn `rm -r ${dirs}/` into `rm -r /`.
    const startsWord = /\s$/.test(bare) || (index === 0 && before === "");
    const endsWord = /^[\s;&|)]/.test(after) || (index === values.length - 1 && after === "");
    if (!startsWord || !endsWord) throw new TypeError("sh needs a space on each side of an array");
    return Array.from(value, quote).join(" ");
  });
  return parts.map((part, index) => part + (words[index] ?? "")).join("");
}

function lostOutput({ output, original_token_count: tokens }) {
  if (output.startsWith(`Warning: truncated output (original token count: ${tokens})`)) return true;
  return tokens >= CAP_TOKENS && /\n\.\.\. \d+ bytes omitted \.\.\.\n/.test(output);
}

async function run(command, options) {
  const start = { login: false, ...options, cmd: command, yield_time_ms: START_MS };
  let result = await tools.exec_command(start);
  let { output } = result;
  let isCut = lostOutput(result);
  while (typeof result.session_id === "number") {
    result = await tools.write_stdin({ session_id: result.session_id, yield_time_ms: POLL_MS });
    // Codex decodes each answer by itself, which destroys a character that spans two of them.
    const splitsCharacter = output.endsWith("\uFFFD") && result.output.startsWith("\uFFFD");
    isCut ||= splitsCharacter || lostOutput(result);
    output += result.output;
  }
  const ending = { command, exitCode: result.exit_code, output, isCut };
  if (ending.exitCode !== 0) throw new ShellError(`ended with status ${ending.exitCode}`, ending);
  if (isCut) throw new ShellError("ended, but Codex cut its output", ending);
  return output;
}

function shellWith(options) {
  const tag = async (template, ...values) => {
    // Otherwise a missing grant would show only on the day that a command is slow.
    if (!("exec_command" in tools && "write_stdin" in tools)) {
      throw new TypeError("sh needs Codex's tools exec_command and write_stdin: grant both");
    }
    return run(commandOf(template, values), options);
  };
  return Object.assign(tag, { with: (more) => shellWith({ ...options, ...more }) });
}

export const sh = shellWith({});
