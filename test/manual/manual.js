// Runs the code blocks of a page of the manual. CONTRIBUTING.md lists the words that steer this.
import * as fs from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { shellQuote as quote } from "../../dist/plumbing/shell.js";
import { CHECKOUT, CLI, start } from "../support/processes.js";

const RUNNERS = {
  js: (code) => `printf %s ${quote(code)} > .block.mjs\nnode .block.mjs`,
  "js cell": (code) => `printf %s ${quote(code)} | sealrun exec - --globals web`,
  sh: (code) =>
    code.replaceAll(
      /^(.*?) +#.*exit status (\d+).*$/gm,
      "status=0; $1 || status=$?; [ $status = $2 ]",
    ),
};

function writeFile(path, text) {
  return `mkdir -p ${quote(dirname(path))}\nprintf %s ${quote(text)} > ${quote(path)}`;
}

/** Each block that does something, with its line, its shell commands and the lines that it must print. */
export function stepsOf(markdown) {
  const steps = [];
  for (const match of markdown.matchAll(/^( *)```(.*)\n([^]*?)^\1```$/gm)) {
    const [, indent, info, body] = match;
    const code = body.replaceAll(new RegExp(`^${indent}`, "gm"), "");
    const line = markdown.slice(0, match.index).split("\n").length;
    const [, path] = / file=(\S+)$/.exec(info) ?? [];
    if (path) steps.push({ line, commands: writeFile(path, code), expected: [] });
    else if (RUNNERS[info]) steps.push({ line, commands: RUNNERS[info](code), expected: [] });
    else if (info === "text output") steps.at(-1).expected.push(...code.trimEnd().split("\n"));
    else if (!/^\w*( fragment)?$/.test(info)) {
      throw new Error(`line ${line} has the fence "${info}"`);
    }
  }
  return steps;
}

/** A project in which sealrun, and what its examples import, are installed. */
function makeProject(scratch) {
  scratch.write("project/package.json", '{ "type": "module" }');
  fs.cpSync(join(CHECKOUT, "examples"), scratch.path("project/examples"), { recursive: true });
  fs.mkdirSync(scratch.path("project/node_modules"));
  fs.symlinkSync(CHECKOUT, scratch.path("project/node_modules/sealrun"));
  for (const name of fs.readdirSync(join(CHECKOUT, "node_modules"))) {
    fs.symlinkSync(
      join(CHECKOUT, "node_modules", name),
      scratch.path(`project/node_modules/${name}`),
    );
  }
  scratch.write("bin/sealrun", `#!/bin/sh\nexec node ${quote(CLI)} "$@"\n`, 0o755);
  fs.mkdirSync(scratch.path("home"));
}

/** Resolves to what is wrong, if anything. Loopback is the only network, and every port is free. */
export async function findFault(steps, scratch) {
  makeProject(scratch);
  const logOf = ({ line }) => scratch.path(`${line}.log`);
  const script = [
    "umask 022; chmod -R go-w examples",
    `trap 'kill $(jobs -p) 2>/dev/null || true' EXIT`,
    ...steps.map((step) => `exec > ${quote(logOf(step))} 2>&1\n${step.commands}`),
  ].join("\n");
  const PATH = [scratch.path("bin"), join(CHECKOUT, ".cache/cosign/bin"), process.env.PATH];
  const { status, stderr } = await start(
    join(CHECKOUT, "scripts/loopback-only"),
    ["bash", "-e", "-o", "pipefail", "-c", script],
    {
      cwd: scratch.path("project"),
      env: { PATH: PATH.join(delimiter), HOME: scratch.path("home") },
    },
  ).done;

  const printedBy = (step) => fs.readFileSync(logOf(step), "utf8");
  if (status !== 0) {
    const last = steps.findLast((step) => fs.existsSync(logOf(step)));
    return last ? `the block at line ${last.line} failed:\n${printedBy(last)}` : stderr;
  }
  for (const step of steps) {
    const printed = printedBy(step);
    const missing = step.expected.find(
      (line) => !new RegExp(line.trim().split("…").map(RegExp.escape).join(".*")).test(printed),
    );
    if (missing) return `the block at line ${step.line} did not print "${missing}":\n${printed}`;
  }
  return undefined;
}
