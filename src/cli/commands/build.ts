import { dirname, relative } from "node:path";
import { build } from "../../build/build.js";
import { describeChanges, findStaleReferences } from "../../build/changes.js";
import { findWarnings } from "../../build/warnings.js";
import type { Settings } from "../../config/settings.js";
import { flagOf } from "../../config/table.js";
import { messageOf } from "../../contract/errors.js";
import { requireOwnKind } from "../../contract/output-file.js";
import { parseExactJson } from "../../plumbing/exact-numbers.js";
import { isRecord } from "../../plumbing/schema.js";
import { createRuntime } from "../../runtime/runtime.js";
import { type Grants, type Program } from "../../seal/program.js";
import { isProgram, MAX_REFERENCE_BYTES, parseReference } from "../../seal/reference.js";
import type { SettingsFlags } from "../definitions/flags.js";
import { Exit, say, UsageError, warn } from "../exit.js";
import { checkOutFile, readSource } from "../inputs/files.js";
import { settingsFrom, sourceOptions } from "../inputs/settings.js";

interface BuildFlags extends SettingsFlags {
  out?: string;
  check?: boolean;
  name?: string;
  globals?: "codex" | "web";
  inputSchema?: string;
  grantTool?: string[];
  confirmTool?: string[];
  grantSandbox?: Grants["sandbox"];
}

const MAKING_FLAGS = [
  "out",
  "name",
  "globals",
  "inputSchema",
  "grantTool",
  "confirmTool",
  "grantSandbox",
];

export default async function (paths: string[], flags: BuildFlags): Promise<number> {
  const [entry = "", another] = paths;
  const stray = flags.check && MAKING_FLAGS.find((name) => name in flags);
  if (stray) {
    throw new UsageError(`--check builds each program as it is, and takes no ${flagOf(stray)}`);
  }
  if (flags.check) return await (await import("./build-check.js")).checkBuilds(paths, flags);
  if (flags.out === undefined) throw new UsageError("--out FILE is required");
  if (another !== undefined) throw new UsageError("a program has one entry");
  return await buildOne(entry, flags.out, flags);
}

async function buildOne(entry: string, out: string, flags: BuildFlags): Promise<number> {
  const { name, globals, grantTool: tools = [], confirmTool: confirm = [] } = flags;
  const settings = await settingsFrom(flags);
  const options = sourceOptions(settings);
  await checkOutFile(out);
  // It would be written over a module that the build has just made.
  if (/\.[cm]?[jt]sx?$/.test(out)) {
    throw new UsageError(`${out} is named like source code. Use a name that ends in .json.`);
  }
  const old = readOldProgram(out);
  const input = flags.inputSchema === undefined ? undefined : await readSchema(flags.inputSchema);
  const [codex, web] = await Promise.all([
    globalsOfCell("codex", settings),
    globalsOfCell("web", settings),
  ]);
  const request = { entry, old, name, globals, input, tools, confirm, sandbox: flags.grantSandbox };
  const built = await build(request, out, options);
  const { program, isUpToDate, modules, replaced, warnings } = built;

  say(isUpToDate ? `${out} is up to date` : `wrote ${out}`);
  for (const line of describeChanges(old, program)) say(`  ${line}`);
  for (const { by } of built.voided) {
    say(`  removed the approval by ${JSON.stringify(by)}, which is now void`);
  }

  for (const module of modules) warnings.push(...findWarnings(module, program, { codex, web }));
  for (const tool of tools.length > 0 ? program.grants.tools : []) {
    if ([...tools, ...confirm].includes(tool)) continue;
    warnings.push(
      `${out} still grants the tool ${JSON.stringify(tool)}. Edit the file to take it away.`,
    );
  }
  for (const path of replaced.filter((each) => each !== program.files[0]?.path)) {
    warnings.push(`${path} was rewritten, so build again any other program that lists it`);
  }
  for (const { file, path } of findStaleReferences(options.root, dirname(out), program.files)) {
    warnings.push(`${relative(".", file)} is stale, because it lists other content for ${path}`);
  }
  for (const warning of warnings) warn(`warning: ${warning}`);
  return Exit.completed;
}

async function readSchema(path: string): Promise<Program["input"]> {
  try {
    const text = await readSource(path, MAX_REFERENCE_BYTES);
    const schema = parseExactJson(text.replace(/^\uFEFF/, ""));
    if (isRecord(schema)) return schema;
    throw new Error("it must be a JSON object");
  } catch (error) {
    throw new UsageError(`cannot use ${path} as the input schema: ${messageOf(error)}`);
  }
}

/** People edit this file, so one that cannot be understood is never replaced. */
function readOldProgram(out: string): Program | undefined {
  const text = requireOwnKind(out, {
    name: "a program",
    isOwn: (old) => isProgram(parseReference(old)),
  });
  const old = text === undefined ? undefined : parseReference(text);
  return isProgram(old) ? old : undefined;
}

/** A real cell is asked, so that there is no second list to keep right. */
async function globalsOfCell(
  globals: "codex" | "web",
  { requireConfinement }: Settings,
): Promise<Set<string>> {
  await using runtime = createRuntime({ globals, requireConfinement });
  const { category, error, output } = await runtime.runRaw(
    "for (let o = globalThis; o; o = Object.getPrototypeOf(o)) Object.getOwnPropertyNames(o).forEach((name) => text(name))",
  );
  if (category !== "completed") {
    throw new Error(`a cell ended as ${category} (${error}); run "sealrun doctor"`);
  }
  return new Set(output.flatMap((item) => ("text" in item ? item.text : [])));
}
