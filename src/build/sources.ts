// The author's own files: follows their relative imports, and turns TypeScript into JavaScript.
import { isUtf8 } from "node:buffer";
import { readFileSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { MAX_FILES } from "../seal/program.js";
import { originOf, withMark } from "./generated.js";
import { BuildError, type Import, importsOf, lineOf, parseModule } from "./syntax.js";
import { blankTypes, isTypeScript, outputPathOf } from "./typescript.js";

export interface SourceFile {
  /** What the author edits. It differs from `path` for TypeScript. */
  source: string;
  path: string;
  text: string;
}

export interface BareImport {
  specifier: string;
  importer: string;
  /** The file and line, for messages. */
  place: string;
}

const EXTENSIONS = [".ts", ".mts", ".js", ".mjs"];
export const NO_NODE_MODULES =
  "a program has none of Node's modules. Give it a tool for that work.";

export const isRelative = (specifier: string): boolean => /^\.\.?(\/|$)/.test(specifier);
export const isTypesOnly = (specifier: string): boolean => /^sealrun\/cell(\/|$)/.test(specifier);

/** The entry comes first. `root` is a real path, and `entry` is relative to it. */
export function readSources(root: string, entry: string, maxBytes: number) {
  const files: SourceFile[] = [];
  const bareImports: BareImport[] = [];
  const sources = new Set([findSource(root, entry, `cannot build ${entry}`)]);

  /** Returns the text that takes the place of a part of a TypeScript file, if any must. */
  function follow(source: string, each: Import) {
    const { specifier, statement, literal } = each;
    const place = `${source}:${lineOf(literal)}`;
    const context = `${place}: cannot import ${JSON.stringify(specifier)}`;
    if (specifier.startsWith("node:")) throw new BuildError(`${context}: ${NO_NODE_MODULES}`);
    if (each.hasAttributes) {
      throw new BuildError(`${context} with attributes. Export the data from a JavaScript module.`);
    }
    if (isTypesOnly(specifier) && isTypeScript(source)) return { node: statement, text: ";" };
    if (!isRelative(specifier)) {
      if (!/^[\w@][^:]*$/.test(specifier)) {
        throw new BuildError(`${context}: write a relative path, or the name of a package`);
      }
      bareImports.push({ specifier, importer: source, place });
      return undefined;
    }
    const named = join(dirname(source), specifier);
    if (named.split("/")[0] === "..") throw new BuildError(`${context}: it is outside the root`);
    const target = findSource(root, named, context);
    sources.add(target);
    if (named === outputPathOf(target) && !specifier.includes("//")) return undefined;
    const path = relative(join(root, dirname(source)), join(root, outputPathOf(target)));
    const text = JSON.stringify(path.startsWith("../") ? path : `./${path}`);
    if (isTypeScript(source)) return { node: literal, text };
    throw new BuildError(`${context}: JavaScript is pinned as it is, so write ${text}`);
  }

  for (const source of sources) {
    if (sources.size > MAX_FILES) throw new BuildError(`a program has at most ${MAX_FILES} files`);
    const written = readText(root, source, maxBytes);
    const code = isTypeScript(source) ? blankTypes(source, written) : written;
    let [text, copied] = ["", 0];
    for (const each of importsOf(parseModule(source, code))) {
      const edit = follow(source, each);
      if (!edit) continue;
      const lineBreaks = code.slice(edit.node.start, edit.node.end).replace(/./g, "");
      text += code.slice(copied, edit.node.start) + edit.text + lineBreaks;
      copied = edit.node.end;
    }
    text += code.slice(copied);
    if (isTypeScript(source)) text = withMark(text, basename(source));
    files.push({ source, path: outputPathOf(source), text });
  }
  return { files, bareImports };
}

function readText(root: string, path: string, maxBytes: number): string {
  // Node would resolve a linked file's imports from where the link leads, and a run would not.
  if (realpathSync(join(root, path)) !== join(root, path)) {
    throw new BuildError(`${path} is reached through a symbolic link. Copy the file there.`);
  }
  if (statSync(join(root, path)).size > maxBytes) {
    throw new BuildError(`${path} is past the source limit of ${maxBytes} bytes`);
  }
  const bytes = readFileSync(join(root, path));
  if (!isUtf8(bytes)) throw new BuildError(`${path} is not saved as UTF-8`);
  return bytes.toString();
}

/** The paths that TypeScript lets an import of `named` stand for. */
function candidatesFor(named: string): string[] {
  if (isTypeScript(named)) return [named];
  if (named.endsWith(".js")) return [named, named.replace(/js$/, "ts")];
  if (named.endsWith(".mjs")) {
    return [named, ...["mts", "ts"].map((end) => named.slice(0, -3) + end)];
  }
  const stems = [...(named.endsWith("/") ? [] : [named]), join(named, "index")];
  return stems.flatMap((stem) => EXTENSIONS.map((extension) => stem + extension));
}

/** A generated file is never a source, so an import of it leads to its TypeScript. */
function findSource(root: string, named: string, context: string): string {
  const isFile = (path: string) => statSync(join(root, path), { throwIfNoEntry: false })?.isFile();
  const originAt = (path: string) =>
    path.endsWith(".mjs") ? originOf(readFileSync(join(root, path), "utf8")) : undefined;
  const [found, rival] = candidatesFor(named).filter((path) => isFile(path) && !originAt(path));
  if (rival) throw new BuildError(`${context}: it could mean ${found} or ${rival}. Rename one.`);
  if (found) return found;
  if (!isFile(named)) throw new BuildError(`${context}: there is no such file`);
  const origin = originAt(named);
  const cause = origin
    ? `it was generated from ${origin}, which is not beside it`
    : `a program's files end in ${EXTENSIONS.join(", ")}`;
  throw new BuildError(`${context}: ${cause}`);
}
