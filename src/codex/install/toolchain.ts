// The programs of a launch, each where no sandboxed command can change it.
import { execFile } from "node:child_process";
import * as fs from "node:fs";
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import { shellQuote } from "../../plumbing/shell.js";
import { workerEnvironment } from "../../runtime/workers/template.js";
import { type Plan, PlanDirectory } from "../channel/plan.js";
import { unavailable, unusable } from "../errors.js";
import { realPath, type WritableRoots } from "../sandbox/writable-roots.js";
import { copyOnce, filesUnder, identityOf, placeFiles, removeUnused } from "./copies.js";
import { nodeFiles, sealrunFiles } from "./host-files.js";
import { codexFiles, HOST_NAME } from "./installation.js";

const MARKER = ".sealrun-state";

export interface ToolchainOptions {
  codex?: string | undefined;
  stateDir?: string | undefined;
}

/** A package tree of Codex's with our host in it, for one launch. */
export interface LaunchDirectory extends Disposable {
  codex: string;
  /** A program that joins its stdio to the Unix socket that it is given. */
  relay: string;
  plan: PlanDirectory;
  /** An empty directory. */
  home: string;
  /** Makes another. */
  makeHome(): string;
}

/** CODEX_SQLITE_HOME would send writes back to a directory of the operator. */
export function codexEnvironment(home: string): NodeJS.ProcessEnv {
  return { ...process.env, CODEX_HOME: home, CODEX_SQLITE_HOME: undefined };
}

export function stateDirOf({ stateDir }: ToolchainOptions): string {
  return stateDir ?? join(process.env.XDG_STATE_HOME || join(homedir(), ".local/state"), "sealrun");
}

export class Toolchain {
  readonly stateDir: string;
  /** Changes if Codex, Node or sealrun does. */
  readonly identity: string[];
  readonly #codex: string;
  readonly #sealrun: string;
  readonly #node: string;

  constructor(options: ToolchainOptions, writable: WritableRoots) {
    this.stateDir = realPath(stateDirOf(options));
    const files = codexFiles(options.codex ?? "codex");
    const node = nodeFiles(writable);
    makePrivateDirectory(this.stateDir);
    const copies = join(this.stateDir, "copies");
    this.#codex = copyOnce(files, copies);
    this.#sealrun = copyOnce(sealrunFiles(), copies);
    this.#node = node.isExposed
      ? join(copyOnce(node.files, copies), node.files[0]?.[0] ?? "")
      : process.execPath;
    this.identity = [basename(this.#codex), basename(this.#sealrun), identityOf(node.files)];
    for (const name of ["copies", "launches", "verdicts"]) removeUnused(join(this.stateDir, name));
  }

  /** The release of Codex, and whether it can be told to keep clear of a background daemon. */
  async describeCodex(): Promise<{ version: string; hasDaemon: boolean }> {
    const env = codexEnvironment(join(this.stateDir, "launches"));
    const ask = (flag: string) =>
      promisify(execFile)(join(this.#codex, "bin/codex"), [flag], { env, timeout: 30_000 });
    try {
      const [version, help] = await Promise.all([ask("--version"), ask("--help")]);
      return {
        version: /\d+\.\d+\S*/.exec(version.stdout)?.[0] ?? "unknown",
        hasDaemon: help.stdout.includes("--no-daemon"),
      };
    } catch (cause) {
      throw unavailable("Codex does not start", cause);
    }
  }

  makeLaunchDirectory(plan: Plan): LaunchDirectory {
    const path = fs.mkdtempSync(join(this.stateDir, "launches/launch-"));
    const directory = new PlanDirectory(path);
    directory.write(plan);
    // Hard links, since Codex looks for its host beside its own real path.
    placeFiles(filesUnder(this.#codex, ""), join(path, "tree"), fs.linkSync);
    this.#writeScript(join(path, "tree/bin", HOST_NAME), "main.js", path);
    this.#writeScript(join(path, "relay"), "relay.js");
    fs.mkdirSync(join(path, "home"));
    return {
      codex: join(path, "tree/bin/codex"),
      relay: join(path, "relay"),
      plan: directory,
      home: join(path, "home"),
      makeHome: () => fs.mkdtempSync(join(path, "home-")),
      [Symbol.dispose]: () => fs.rmSync(path, { recursive: true, force: true, maxRetries: 5 }),
    };
  }

  /** Codex hands its children all of its environment, where NODE_OPTIONS could name code to load. */
  #writeScript(path: string, module: string, ...args: string[]): void {
    const variables = Object.entries(workerEnvironment()).map(
      ([name, value]) => `${name}=${value}`,
    );
    const node = ["/usr/bin/env", "-i", ...variables, this.#node, "--openssl-config=/dev/null"];
    const command = [...node, join(this.#sealrun, "dist/codex/host", module), ...args];
    const script = `#!/bin/sh\ncd /\nexec ${command.map(shellQuote).join(" ")} "$@"\n`;
    fs.writeFileSync(path, script, { mode: 0o700 });
  }
}

function makePrivateDirectory(path: string): void {
  try {
    fs.mkdirSync(path, { recursive: true, mode: 0o700 });
    if (fs.statSync(path).uid !== process.geteuid?.()) throw new Error("another user owns it");
    // Old entries are deleted from it, so it must not be a directory of someone else's files.
    const names = fs.readdirSync(path);
    if (names.length > 0 && !names.includes(MARKER)) {
      throw new Error("it is not empty, and not sealrun's");
    }
    fs.writeFileSync(join(path, MARKER), "");
    fs.chmodSync(path, 0o700);
    fs.mkdirSync(join(path, "launches"), { recursive: true });
  } catch (cause) {
    throw unusable(`cannot use the state directory ${path}`, cause);
  }
}
