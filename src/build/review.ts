// What a reviewer is shown of a program: all of it, or what has changed since an earlier version.
import { structuredPatch } from "diff";
import { canonicalJson } from "../plumbing/digest.js";
import type { PinnedFile } from "../seal/pinned-file.js";
import { type Program, programDigest } from "../seal/program.js";

/** Past this many changed lines, finding the shortest diff takes too long. */
const MOST_EDITS = 5000;

export interface Version {
  program: Program;
  /** Undefined unless the text that the program lists can be had. */
  textOf(file: PinnedFile): string | undefined;
}

interface Candidate extends Version {
  /** Whether the job imports the file by its path, so that no build compares it with a package. */
  isOwn(path: string): boolean;
}

const shown = (value: unknown, absent = "") => JSON.stringify(value) ?? absent;
const listed = (names: string[] = []) => names.map((each) => shown(each)).join(", ") || "none";

function grantRows({ grants, globals }: Program): [label: string, text: string][] {
  return [
    ["globals", globals ?? "the host's"],
    ["tools", listed(grants.tools)],
    ["confirm", listed(grants.confirm)],
    ["sandbox", grants.sandbox ?? "read-only, if run under Codex"],
    ["eval", grants.eval ? "allowed" : "not allowed"],
    ["limits", shown(grants.limits, "the host's")],
  ];
}

const table = (rows: [label: string, lines: string | string[]][]): string[] =>
  rows.flatMap(([label, lines]) =>
    [lines].flat().map((line, index) => (index ? "" : label).padEnd(13) + line),
  );

/** The grants come last, so that no long text can push them off the screen. */
export function summaryOf(program: Program): string[] {
  const { name, description, files, imports = {}, input } = program;
  const fileLine = ({ sha256, path, byteCount }: PinnedFile, index: number) =>
    `${sha256}  ${JSON.stringify(path)}, ${byteCount} bytes${index ? "" : ", the entry"}`;
  return table([
    ["program", shown(name)],
    ["description", shown(description, "none")],
    ["input", shown(input, "not checked")],
    ["files", files.map(fileLine)],
    ["imports", Object.entries(imports).map(([from, path]) => `${shown(from)} is ${shown(path)}`)],
    ...grantRows(program),
    ["digest", programDigest(program)],
  ]);
}

function diffOf(before: string, after: string): string[] {
  const options = { context: 3, maxEditLength: MOST_EDITS };
  const patch = structuredPatch("", "", before, after, undefined, undefined, options);
  if (!patch) return ["Too much has changed for a diff, so read the whole file."];
  return patch.hunks.flatMap(({ newStart, lines }) => [`@@ line ${newStart}`, ...lines]);
}

function fieldChanges(old: Program | undefined, next: Program, rowsOf: typeof grantRows) {
  const before = new Map(old ? rowsOf(old) : []);
  return rowsOf(next).flatMap(([label, text]) => {
    const was = before.get(label);
    return was === text ? [] : `${label}: ${text}${was === undefined ? "" : ` (was ${was})`}`;
  });
}

function fileChanges(old: Version | undefined, next: Candidate, ofPackages: boolean): string[] {
  const isPackage = ({ path }: PinnedFile) => path.startsWith("vendor/") && !next.isOwn(path);
  const filesOf = (version?: Version) =>
    new Map(
      version?.program.files.flatMap((file) =>
        isPackage(file) === ofPackages ? [[file.path, file]] : [],
      ),
    );
  const [before, after] = [filesOf(old), filesOf(next)];
  const removed = [...before.keys()].filter((path) => !after.has(path));
  const others = [...after.values()].flatMap((file) => {
    const was = before.get(file.path);
    if (was?.sha256 === file.sha256) return [];
    // A package's version is in its path, so one that changes in place is shown like any source.
    if (!was && ofPackages) return `added ${file.path}, ${file.byteCount} bytes`;
    const oldText = was && old?.textOf(was);
    const why =
      was && oldText === undefined ? ", shown whole, since Git lacks the text that was listed" : "";
    const heading = `${was ? "changed" : "added"} ${file.path}${why}`;
    return [heading, ...diffOf(oldText ?? "", next.textOf(file) ?? "")];
  });
  return [...removed.map((path) => `removed ${path}`), ...others];
}

const schemaText = (program?: Program) =>
  program?.input ? `${JSON.stringify(JSON.parse(canonicalJson(program.input)), null, 2)}\n` : "";

const namingRows: typeof grantRows = ({ name, description, files }) => [
  ["name", shown(name)],
  ["description", shown(description, "none")],
  ["entry", shown(files[0]?.path)],
];

const importRows: typeof grantRows = ({ imports = {} }) => [["imports", canonicalJson(imports)]];

/** Every line beneath a heading is indented, so no source can pose as a heading. */
export function changesSince(old: Version | undefined, next: Candidate): string[] {
  const changed = (rowsOf: typeof grantRows) => fieldChanges(old?.program, next.program, rowsOf);
  const sections = {
    Grants: changed(grantRows),
    "Input schema": diffOf(schemaText(old?.program), schemaText(next.program)),
    Packages: [...changed(importRows), ...fileChanges(old, next, true)],
    Sources: [...changed(namingRows), ...fileChanges(old, next, false)],
  };
  return Object.entries(sections).flatMap(([heading, lines]) =>
    lines.length === 0
      ? `${heading}: no change`
      : [`${heading}:`, ...lines.map((line) => `  ${line.replaceAll("\t", "    ")}`)],
  );
}
