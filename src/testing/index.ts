/// <reference lib="esnext.disposable" preserve="true" />
// `sealrun/test`: runs a job's source with fake tools, for its unit tests.
import "../plumbing/require-node.js";
import * as fs from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { OutputItem } from "../backend/backend.js";
import { makeProgram } from "../build/build.js";
import { resolveSettings } from "../config/settings.js";
import type { Category } from "../contract/categories.js";
import { refuseUnknownOptions } from "../plumbing/schema.js";
import { buildRuntime } from "../runtime/supervisor.js";
import { UserSession } from "../session/session.js";
import { CallbackFailure } from "../tools/failures.js";
import type { ToolCallReport, Tools } from "../tools/tools.js";
import { FakeTime } from "./fake-time.js";

type CommandAnswer = string | { exitCode?: number; output?: string } | undefined | void;

export interface JobOptions {
  /** What `load("input")` gives. */
  input?: unknown;
  tools?: Tools | undefined;
  /** Answers each command of `sealrun/shell` or `exec_command`. Text is the output of a success. */
  shell?: ((command: string) => CommandAnswer | Promise<CommandAnswer>) | undefined;
  /** The time at which the job's clock stands. The default is the real time. */
  now?: Date | string | number | undefined;
  globals?: "codex" | "web" | undefined;
  /** The directory that holds all of the job's own files. The default is the entry's. */
  root?: string | undefined;
}

export interface JobResult {
  category: Category;
  output: OutputItem[];
  /** In the order in which they were made. */
  calls: Pick<ToolCallReport, "name" | "input">[];
  /** With its stack, unless the job completed. */
  error: string | undefined;
}

const TIMEOUT_MS = 10_000;

/** What the function throws fails the test, and is not the job's to catch. */
function shellTools(shell: NonNullable<JobOptions["shell"]>): Tools {
  async function run(input: unknown) {
    try {
      const answer = await shell(Object(input).cmd);
      const {
        exitCode = 0,
        output = "",
        ...others
      } = typeof answer === "string" ? { output: answer } : (answer ?? {});
      refuseUnknownOptions(others, ["exitCode", "output"]);
      return { exit_code: exitCode, output };
    } catch (error) {
      throw new CallbackFailure(error);
    }
  }
  const poll = () => Promise.reject(new Error("every command of the fake shell has ended"));
  return { exec_command: run, write_stdin: poll };
}

/** Builds the job apart from its directory, and runs it under the rules of a real run. Nothing is attested. */
export async function runJob(entry: string, options: JobOptions = {}): Promise<JobResult> {
  refuseUnknownOptions(options, ["input", "tools", "shell", "now", "globals", "root"]);
  const { input, shell, now = Date.now(), globals, root = dirname(entry) } = options;
  const startedAt = new Date(now).getTime();
  if (Number.isNaN(startedAt)) throw new TypeError('"now" must be a time');
  const tools = { ...(shell && shellTools(shell)), ...options.tools };
  await using stack = new AsyncDisposableStack();
  const copy = await fs.mkdtemp(join(tmpdir(), "sealrun-job-"));
  stack.defer(() => fs.rm(copy, { recursive: true }));
  const settings = resolveSettings({ root: copy, globals, limits: { timeoutMs: TIMEOUT_MS } });
  const request = { entry, tools: Object.keys(tools) };
  const built = await makeProgram(request, await fs.realpath(root), settings.limits.sourceBytes);
  for (const { path, text } of built.files) {
    await fs.mkdir(dirname(join(copy, path)), { recursive: true });
    await fs.writeFile(join(copy, path), text, { mode: 0o600 });
  }

  const calls: JobResult["calls"] = [];
  await using supervisor = buildRuntime(settings);
  const backend = supervisor.openSession("reference", {
    store: input === undefined ? {} : { input },
    journal: { open: () => new FakeTime(startedAt) },
    subscriber: () => ({
      toolCalled: ({ tool, inputJson }) =>
        calls.push({ name: tool.name, input: inputJson && JSON.parse(inputJson) }),
    }),
  });
  const result = await new UserSession(backend, tools).run(built.program);
  const { category, output, error = result.cause ?? result.reason } = result;
  return { category, output, calls, error };
}
