// Makes a program from its entry. All is worked out in memory first, and only then written.
import { realpathSync } from "node:fs";
import { basename, join } from "node:path";
import { signerOf } from "../admission/ssh-signature.js";
import { messageOf } from "../contract/errors.js";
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
  out: string;
  /** What `out` holds now. */
  old: Program | undefined;
  name: string | undefined;
  globals: Program["globals"];
  input: Program["input"];
  tools: string[];
  sandbox: Grants["sandbox"];
}

export interface Built {
  program: Program;
  /** Whether `out` needed no change. */
  isUpToDate: boolean;
  modules: Module[];
  /** The generated files that had other content before. */
  replaced: string[];
  warnings: string[];
}

export async function build(request: BuildRequest, options: VerifyOptions): Promise<Built> {
  const { entry, out, old } = request;
  using opened = openRoot(options);
  const root = realpathSync.native(opened.settings.root);
  const { sourceBytes } = opened.settings.limits;
  const own = readSources(root, pathBeneath(root, entry), sourceBytes);
  const packages = await vendor(root, own.bareImports);
  const files: (GeneratedFile & { source?: string })[] = [...own.files, ...packages.files];

  const program = assemble(request, files, packages.imports);
  const warnings: string[] = [];
  const approvals = await approvalsOf(program, old, warnings);
  if (approvals.length > 0) program.approvals = approvals;
  const isUpToDate =
    old !== undefined &&
    programDigest(old) === programDigest(program) &&
    approvals.length === (old.approvals?.length ?? 0);
  const modules = files.map((file) => ({ ...file, syntax: parseModule(file.path, file.text) }));
  checkLinks(modules, packages.imports);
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
  return { program, isUpToDate, modules, replaced, warnings };
}

/** Nobody should be asked to approve a schema that refuses everything, or checks less than it says. */
export async function requireUsableInput({ input }: Program): Promise<void> {
  if (!input) return;
  await vetSchema(input).catch((error: unknown) => {
    throw new BuildError(`the input schema cannot be used: ${messageOf(error)}`);
  });
}

/** The old digest cannot tell which still fit, because people edit the file after it is approved. */
async function approvalsOf(program: Program, old: Program | undefined, warnings: string[]) {
  if (!old?.approvals) return [];
  const digest = programDigest(program);
  try {
    const signers = await Promise.all(old.approvals.map((each) => signerOf(digest, each)));
    return old.approvals.filter((_each, index) => signers[index]);
  } catch (error) {
    if (programDigest(old) !== digest) return [];
    warnings.push(`the approvals were kept without a check: ${messageOf(error)}`);
    return old.approvals;
  }
}

function assemble(
  { entry, old, name, globals, input, tools, sandbox }: BuildRequest,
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
      tools: [
        ...(old?.grants.tools ?? []),
        ...new Set(tools).difference(new Set(old?.grants.tools)),
      ],
      ...(sandbox && { sandbox }),
    },
  };
}
