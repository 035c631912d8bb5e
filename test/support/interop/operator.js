// Someone who runs `sealrun codex …`, with a home, a workspace and reviewed files of their own.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { CLI, endLines, start, templatesOf } from "../processes.js";
import { Scratch, sha256, useScratch } from "../scratch.js";
import { codexHome, descendantsOf } from "./codex.js";

// Codex's sandbox may write to /tmp, so sealrun refuses to keep anything there.
const shared = useScratch("/var/tmp");
const NO_PROVIDER = { url: "http://127.0.0.1/v1" };

/** The source of a statement that runs a shell command and prints its output. */
export const shell = (cmd, options) =>
  `text((await tools.exec_command(${JSON.stringify({ cmd, login: false, ...options })})).output);`;

export function assertStatus({ status, stdout, stderr }, expected) {
  assert.equal(status, expected, `status ${status}, not ${expected}\n${stderr}\n${stdout}`);
}

/** sealrun's host among a process's descendants. Only it has a template. */
export const hostUnder = (pid) => descendantsOf(pid).find((child) => templatesOf(child).length > 0);

/** Every name beneath a directory, with what any write to it would change. */
export function snapshot(directory) {
  return ["", ...fs.readdirSync(directory, { recursive: true })].map((name) => {
    const { size, mode, ino, mtimeMs } = fs.lstatSync(join(directory, name));
    return { name, size, mode, ino, mtimeMs };
  });
}

/** Operators of one release share a state directory, and so its copy of Codex and its verdicts. */
export const stateDirOf = (release) => shared.path(`state-${release.version}`);

export class Operator extends Scratch {
  node = process.execPath;
  cli = CLI;

  constructor(release, provider = NO_PROVIDER, settings = {}) {
    super(shared.root);
    this.codex = release.codex;
    this.stateDir = stateDirOf(release);
    this.options = codexHome(this.root, provider, {
      projects: { [this.path("workspace")]: { trust_level: "trusted" } },
      ...settings,
    });
  }

  has(name) {
    return fs.existsSync(this.path(name));
  }

  /** Writes NAME.mjs and its reference NAME.ref. Returns the digest. */
  pin(name, source) {
    this.write(`${name}.ref`, JSON.stringify(this.program(`${name}.mjs`, source)));
    return sha256(source);
  }

  evidence() {
    return this.has("evidence.jsonl") ? endLines(this.read("evidence.jsonl")) : [];
  }

  /** The whole command line of `sealrun codex COMMAND`. */
  argv(command, ...args) {
    const codex = this.codex && !args.includes("--codex") ? ["--codex", this.codex] : [];
    const places = [...codex, "--state-dir", this.stateDir];
    return [this.node, this.cli, "codex", command, ...places, ...args];
  }

  runArgv(name, ...flags) {
    return this.argv("run", this.path(`${name}.ref`), "--root", this.root, ...flags);
  }

  launchArgv(pins, codexArgs, flags = []) {
    const pinFlags = pins.flatMap((name) => ["--pin", `${name}=${this.path(`${name}.ref`)}`]);
    if (pins.length > 0) {
      pinFlags.push("--root", this.root, "--evidence", this.path("evidence.jsonl"));
    }
    return this.argv("launch", ...pinFlags, ...flags, "--", ...codexArgs);
  }

  /** Starts a command in a session of its own, away from any terminal that the tests run at. */
  start([command, ...args], options) {
    return start(command, args, { ...this.options, detached: true, ...options });
  }

  sealrun(command, ...args) {
    return this.start(this.argv(command, ...args)).done;
  }

  run(name, ...flags) {
    return this.start(this.runArgv(name, ...flags)).done;
  }

  /** Starts one turn of `codex exec` through `launch`. */
  startTurn(pins, flags) {
    return this.start(this.launchArgv(pins, ["exec", "--skip-git-repo-check", "go"], flags));
  }

  async turn(pins, flags) {
    const result = await this.startTurn(pins, flags).done;
    assertStatus(result, 0);
    return result;
  }
}
