// Makes a program from its entry. All is worked out in memory first, and only then written.
import { realpathSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { signerOf } from "../admission/ssh-signature.js";
import type { Approval } from "../contract/approval.js";
import { messageOf } from "../contract/errors.js";
import { readApprovalFiles } from "../pin/approval-files.js";
import { openRoot, pathBeneath, type VerifyOptions } from "../pin/pin.js";
import { sha256 } from "../plumbing/digest.js";
import { destinationOf, replaceFile } from "../plumbing/replace-file.js";
import { vetSchema } from "../schema/check.js";
import { type Grants, type Program, PROGRAM_VERSION, programDigest } from "../seal/program.js";
import { parseReference } from "../seal/reference.js";
import { type GeneratedFile, writeGenerated } from "./generated.js";
import { checkLinks, type Module } from "./links.js";
import { readSources } from "./sources.js";
import { BuildError, parseModule } from "./syntax.js";
import { vendor } from "./vendor/vendor.js";

export interface BuildRequest {
  entry: string;
  /** What was built before. */
  old?: Program | undefined;
  name?: string | undefined;
  globals?: Program["globals"];
  input?: Program["input"];
  tools?: string[] | undefined;
  confirm?: string[] | undefined;
  sandbox?: Grants["sandbox"];
}

export interface Built {
  program: Program;
  /** Whether `out` needed no change. */
  isUpToDate: boolean;
  modules: Module[];
  /** The generated files that had other content before. */
  replaced: string[];
  /** The approvals that it removed. */
  voided: Approval[];
  warnings: string[];
}

/** Writes nothing. `root` is a real path. */
export async function makeProgram(request: BuildRequest, root: string, sourceBytes: number) {
  const own = readSources(root, pathBeneath(root, request.entry), sourceBytes);
  const packages = await vendor(root, own.bareImports);
  const files: (GeneratedFile & { source?: string })[] = [...own.files, ...packages.files];
  const program = assemble(request, files, packages.imports);
  const modules = files.map((file) => ({ ...file, syntax: parseModule(file.path, file.text) }));
  checkLinks(modules, packages.imports);
  return { program, files, modules };
}

export async function build(
  request: BuildRequest,
  out: string,
  options: VerifyOptions,
): Promise<Built> {
  const { old } = request;
  using opened = openRoot(options);
  const root = realpathSync.native(opened.settings.root);
  const { sourceBytes } = opened.settings.limits;
  const { program, files, modules } = await makeProgram(request, root, sourceBytes);
  const warnings: string[] = [];
  const apart = await readApprovalFiles(out);
  const all = [...(old?.approvals ?? []), ...apart.values()];
  const fitting = await stillFitting(all, program, old, warnings);
  const approvals = (old?.approvals ?? []).filter((each) => fitting.includes(each));
  if (approvals.length > 0) program.approvals = approvals;
  const isUpToDate =
    old !== undefined &&
    programDigest(old) === programDigest(program) &&
    approvals.length === (old.approvals?.length ?? 0);
  const text = `${JSON.stringify(program, null, 2)}\n`;
  parseReference(text, sourceBytes);
  await requireUsableInput(program);

  const destination = await destinationOf(out);
  if (
    files.some(({ path, source = path }) =>
      [path, source].some((each) => join(root, each) === destination),
    )
  ) {
    throw new BuildError(`${out} is one of the program's own files. Give --out another name.`);
  }
  const generated = files.filter(({ path, source }) => path !== source);
  const replaced = await writeGenerated(root, generated, async () => {
    for (const fault of opened.faultsOf(program)) throw fault;
    if (!isUpToDate) await replaceFile(out, text);
  });
  for (const [file, approval] of apart) if (!fitting.includes(approval)) rmSync(file);
  const voided = all.filter((each) => !fitting.includes(each));
  return { program, isUpToDate, modules, replaced, voided, warnings };
}

/** Nobody should be asked to approve a schema that refuses everything, or checks less than it says. */
export async function requireUsableInput({ input }: Program): Promise<void> {
  if (!input) return;
  await vetSchema(input).catch((error: unknown) => {
    throw new BuildError(`the input schema cannot be used: ${messageOf(error)}`);
  });
}

/** The old digest cannot tell which still fit, because people edit the file after it is approved. */
async function stillFitting(
  approvals: Approval[],
  program: Program,
  old: Program | undefined,
  warnings: string[],
) {
  const digest = programDigest(program);
  try {
    const signers = await Promise.all(approvals.map((each) => signerOf(digest, each)));
    return approvals.filter((_each, index) => signers[index]);
  } catch (error) {
    if (!old || programDigest(old) !== digest) return [];
    warnings.push(`the approvals were kept without a check: ${messageOf(error)}`);
    return approvals;
  }
}

const joined = (old: string[] = [], added: string[]) => [
  ...old,
  ...new Set(added).difference(new Set(old)),
];

function assemble(
  { entry, old, name, globals, input, tools = [], confirm = [], sandbox }: BuildRequest,
  files: GeneratedFile[],
  imports: Map<string, string>,
): Program {
  return {
    version: PROGRAM_VERSION,
    name: name ?? old?.name ?? basename(entry).replace(/\.m?[jt]s$/, ""),
    description: old?.description,
    files: files.map(({ path, text }) => {
      if (text === "") {
        throw new BuildError(`${path} is empty, and a program cannot list an empty file`);
      }
      return { path, byteCount: Buffer.byteLength(text), sha256: sha256(text) };
    }),
    imports: imports.size > 0 ? Object.fromEntries(imports) : undefined,
    globals: globals ?? old?.globals,
    input: input ?? old?.input,
    grants: {
      ...old?.grants,
      tools: joined(old?.grants.tools, [...tools, ...confirm]),
      ...(confirm.length > 0 && { confirm: joined(old?.grants.confirm, confirm) }),
      ...(sandbox && { sandbox }),
    },
  };
}
