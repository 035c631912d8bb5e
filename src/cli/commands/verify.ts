import { findGrantFaults } from "../../admission/grants.js";
import { contentFaults, verify } from "../../build/verify.js";
import { forCheck } from "../../config/settings.js";
import { SealrunError } from "../../contract/errors.js";
import { SourceRoot } from "../../pin/source-root.js";
import { reviewApprovals } from "../../pin/verify.js";
import type { Supervisor } from "../../runtime/supervisor.js";
import { type Program, programDigest } from "../../seal/program.js";
import {
  filesOf,
  isProgram,
  parseReference,
  type Reference,
  versionOf,
  SOURCE_VERSION,
} from "../../seal/reference.js";
import type { RunFlags } from "../definitions/flags.js";
import { Exit, say, UsageError, warn } from "../exit.js";
import { readReferenceText, readStore } from "../inputs/files.js";
import { settingsFrom, sourceOptions } from "../inputs/settings.js";

/** A line for stdout, or a reason to refuse. */
type Finding = string | SealrunError;

interface Context {
  root: SourceRoot;
  /** Undefined unless the flags name the host's tools. */
  tools: { name: string }[] | undefined;
  inputJson: string | undefined;
  supervisor(): Promise<Supervisor>;
}

export default async function (paths: string[], flags: RunFlags): Promise<number> {
  const stdinUsers = paths.filter((path) => path === "-");
  if (stdinUsers.length > 1) throw new UsageError("only one file can come from stdin");
  const settings = await settingsFrom(flags);
  const options = sourceOptions(settings);
  const { input } = await readStore(flags, stdinUsers[0] ?? "", settings.limits.storeBytes);
  const [first = ""] = paths;
  const onlyText = paths.length === 1 ? await readReferenceText(first) : undefined;
  if (onlyText !== undefined && versionOf(onlyText) === SOURCE_VERSION) {
    authenticLines(await verify(onlyText, options)).forEach(say);
    return Exit.completed;
  }

  await using stack = new AsyncDisposableStack();
  let supervisor: Supervisor | undefined;
  const context: Context = {
    root: stack.use(new SourceRoot(settings)),
    tools: await toolsOf(flags),
    inputJson: JSON.stringify(input),
    supervisor: async () =>
      (supervisor ??= stack.use(
        (await import("../../runtime/supervisor.js")).buildRuntime(forCheck(settings)),
      )),
  };
  const failed = new Set<string>();
  for (const path of paths) {
    for await (const finding of examine(path, onlyText, context)) {
      if (typeof finding === "string") say(`${path}: ${finding}`);
      else {
        warn(`${path}: ${finding.code}: ${finding.message}`);
        failed.add(path);
      }
    }
  }
  if (settings.policy.approvers === undefined) {
    say("Approvals were not checked. To check them, give --approvers FILE.");
  }
  if (failed.size === 0) return Exit.completed;
  warn(`${failed.size} of ${new Set(paths).size} failed: ${[...failed].join(", ")}`);
  return Exit.refused;
}

async function toolsOf(flags: RunFlags): Promise<Context["tools"]> {
  if ((flags.tools ?? flags.mcp ?? flags.allowTool) === undefined) return undefined;
  await using opened = await (await import("../inputs/tools-module.js")).openTools(flags);
  return Object.keys(opened.tools).map((name) => ({ name }));
}

function authenticLines(reference: Reference): string[] {
  return filesOf(reference).map(
    ({ path, byteCount, sha256 }) => `${path} is authentic: ${byteCount} bytes, sha256 ${sha256}`,
  );
}

/** In the order of a run's checks, but it goes on after a refusal. */
async function* examine(
  path: string,
  knownText: string | undefined,
  context: Context,
): AsyncGenerator<Finding> {
  const { settings } = context.root;
  let reference: Reference;
  try {
    const text = knownText ?? (await readReferenceText(path));
    reference = parseReference(text, settings.limits.sourceBytes);
  } catch (error) {
    if (error instanceof SealrunError) return yield error;
    if (!(error instanceof UsageError)) throw error;
    return yield new SealrunError("invalid_request", error.message);
  }
  if (isProgram(reference)) {
    yield `program ${JSON.stringify(reference.name)}, digest ${programDigest(reference)}`;
  }
  const review = await reviewApprovals(reference, settings.policy);
  for (const { by, fingerprint } of review?.approvers ?? []) {
    yield `approved by ${JSON.stringify(by)} with the key ${fingerprint}`;
  }
  if (review?.refusal) yield review.refusal;
  for (const fault of review?.faults ?? []) {
    yield review?.refusal ? new SealrunError("approval_refused", fault) : fault;
  }
  if (isProgram(reference)) {
    yield* examineGrants(reference, context);
    yield* examineInput(reference, context);
  }
  const faults = await contentFaults(reference, context.root);
  yield* faults.length > 0 ? faults : authenticLines(reference);
}

/** Without the host's tools, verify cannot know whether the program is meant for Codex. */
function* examineGrants({ grants }: Program, { tools, root }: Context): Generator<Finding> {
  const { allowEval } = root.settings;
  if (tools) {
    const faults = findGrantFaults(grants, { tools, allowEval });
    return yield* faults.map((fault) => new SealrunError("policy_refused", fault));
  }
  const needs = findGrantFaults({ ...grants, tools: [] }, { tools: [], allowEval });
  if (grants.tools.length > 0) needs.unshift(`it needs the tools ${JSON.stringify(grants.tools)}`);
  yield* needs.map((need) => `not checked: ${need}`);
}

async function* examineInput({ input }: Program, context: Context): AsyncGenerator<Finding> {
  if (!input) return;
  const { inputJson } = context;
  const supervisor = await context.supervisor();
  const { signal } = new AbortController();
  const cell = { inputJson: inputJson ?? "null", tenant: undefined, signal };
  const fault = await supervisor.findInputFault(input, cell, true);
  // A fault of the stand-in value begins with "input". Any other is the schema's own.
  if (fault !== undefined && (inputJson !== undefined || !fault.startsWith("input"))) {
    yield new SealrunError("input_refused", fault);
  } else if (inputJson !== undefined) yield "the input fits its schema";
  else yield "not checked: it needs an input, which --input FILE gives";
}
