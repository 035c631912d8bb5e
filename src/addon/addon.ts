// The typed face of native/addon.cc.
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { SealrunError } from "../contract/errors.js";
import { ADDON_ID } from "../generated/build.js";

/** Which of the kernel's mechanisms bind a worker. */
export interface Confinement {
  seccomp: boolean;
  landlock: boolean;
}

interface Addon {
  id: string;
  /** Only src/seal/binding.ts knows its type, so only that folder can call native/seal/. */
  seal: unknown;
  /** `flock`, which the kernel lets go of if the process dies. False if another holds it. */
  setLock(file: number, isHeld: boolean): boolean;
  socketPair(): [number, number];
  /** In a worker thread, `fs.close` warns of a descriptor that it did not open. */
  closeSocket(socket: number): void;
  /** native/template.h describes these two. */
  requestFork(socket: number, id: number, profile: number, descriptors: number[]): void;
  serveForks(prepared: number[]): { profile: number; isWorker: boolean };
  addScript(name: string, ascii: Buffer): void;
  confine(hasRoot: boolean, isFork: boolean): Confinement;
  /** native/engine.h describes these two. */
  awaitStart(this: void, waitMs: number): boolean;
  setupJson(): string;
  /** native/channel.h describes these two. */
  queue(this: void, kind: number, number: number, text: string): void;
  exitWith(this: void, kind: number, text: string): never;
}

/** A bundler's CommonJS has no `import.meta`. `packageFile` reports that when it matters. */
export const PACKAGE_ROOT = join(import.meta.dirname ?? "/", "../..");

/** The path of a file that sealrun ships, which is not there if a bundler has moved this code. */
export function packageFile(name: string): string {
  const path = join(PACKAGE_ROOT, name);
  if (existsSync(path)) return path;
  const fix =
    "mark sealrun as external (esbuild: --external:sealrun) and install it beside the bundle";
  throw new SealrunError(
    "host_failure",
    `sealrun cannot find its ${name}. If your application is bundled, ${fix}. If not, reinstall sealrun`,
  );
}

let loaded: (Addon & { path: string }) | undefined;

/** Loads on first use, so that a missing addon is an error to handle and not a failed import. */
export function addon(): Addon & { path: string } {
  return (loaded ??= load());
}

function load(): Addon & { path: string } {
  packageFile("dist/addon/addon.js");
  const require = createRequire(import.meta.url);
  // Unlike `npm rebuild`, this runs even where install scripts are turned off.
  const fix = `run "npm explore sealrun -- npm run install", or "npm run build" in a checkout`;
  let path: string;
  let exports: Addon;
  try {
    const prebuilds: { path(directory: string): string } = require("node-gyp-build");
    path = prebuilds.path(PACKAGE_ROOT);
    exports = require(path);
  } catch (cause) {
    const message = `the addon does not load on Node ${process.versions.node}: ${fix}`;
    throw new SealrunError("host_failure", message, { cause });
  }
  if (exports.id !== ADDON_ID) {
    throw new SealrunError("host_failure", `the addon is from a different build: ${fix}`);
  }
  return { ...exports, path };
}
