// A run says only "syntax_error" when an import names no export, so the build finds those first.
import { dirname, join } from "node:path";
import type { Program as Syntax } from "acorn";
import { isRelative } from "./sources.js";
import { BuildError, exportsOf, importsOf, lineOf } from "./syntax.js";
import { isTypeScript } from "./typescript.js";

export interface Module {
  path: string;
  /** The author's file. A vendor file has none. */
  source?: string;
  syntax: Syntax;
}

export function checkLinks(modules: Module[], bareImports: Map<string, string>): void {
  const byPath = new Map<string | undefined, Module>();
  for (const module of modules) {
    const other = byPath.get(module.path);
    if (other) {
      const [one, two] = [other, module].map(({ source }) => source ?? "a package");
      throw new BuildError(`${one} and ${two} would both become ${module.path}. Rename one.`);
    }
    byPath.set(module.path, module);
  }
  const targetOf = ({ path }: Module, specifier: string) =>
    byPath.get(isRelative(specifier) ? join(dirname(path), specifier) : bareImports.get(specifier));

  const known = new Map<Module, Set<string>>();
  function allExportsOf(start: Module): Set<string> {
    const names = new Set<string>();
    const reached = new Set([start]);
    for (const module of reached) {
      for (const name of exportsOf(module.syntax)) {
        if (name !== "default" || module === start) names.add(name);
      }
      for (const { isStar, specifier } of importsOf(module.syntax)) {
        const target = isStar && targetOf(module, specifier);
        if (target) reached.add(target);
      }
    }
    known.set(start, names);
    return names;
  }

  for (const module of modules) {
    for (const { specifier, names, literal } of importsOf(module.syntax)) {
      const subject = `${module.source ?? module.path}:${lineOf(literal)}: ${JSON.stringify(specifier)}`;
      const target = targetOf(module, specifier);
      if (!target) throw new BuildError(`${subject} cannot be one of a program's files`);
      const offered = known.get(target) ?? allExportsOf(target);
      const missing = names.find((name) => !offered.has(name));
      if (missing === undefined) continue;
      const advice = [
        isTypeScript(module.source ?? "") ? ` If it is a type, write "import type".` : "",
        !target.source && offered.has("default")
          ? " The default export may have it as a property."
          : "",
      ];
      throw new BuildError(
        `${subject} has no export named ${JSON.stringify(missing)}.${advice.join("")}`,
      );
    }
  }
}
