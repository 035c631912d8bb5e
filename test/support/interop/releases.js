// Where scripts/install-codex.js puts each release. Codex calls home, so this module gives no path
// to a process that could reach a network.
import * as fs from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { CHECKOUT } from "../processes.js";

if (Object.keys(networkInterfaces()).join() !== "lo") {
  throw new Error('These tests need a loopback-only network: run "npm run test:interop".');
}

function release(version, protocol, hostArgs) {
  const modules = join(CHECKOUT, ".cache/codex", version, "node_modules");
  const tree = join(modules, "@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl");
  return {
    version,
    /** What it speaks to its host on stdio, and the arguments that it starts its host with. */
    protocol,
    hostArgs,
    tree,
    launcher: join(modules, ".bin/codex"),
    codex: join(tree, "bin/codex"),
    host: join(tree, "bin/codex-code-mode-host"),
  };
}

export const RELEASES = [
  release("0.148.0", "framed", []),
  release("0.177.4", "grpc", ["--listen", "grpc+stdio://"]),
];

/** Defines a test of what is the same under every release, and so runs it for the newest alone. */
export function itOnce(current, title, test) {
  if (current === RELEASES.at(-1)) it(title, test);
}

/** Makes a second package tree whose host is a symlink to `host`. Returns its `codex`. */
export function treeWithHost({ tree, codex }, directory, host) {
  const copy = join(directory, "bin/codex");
  fs.mkdirSync(join(directory, "bin"), { recursive: true });
  fs.copyFileSync(join(tree, "codex-package.json"), join(directory, "codex-package.json"));
  for (const name of ["codex-resources", "codex-path"]) {
    fs.symlinkSync(join(tree, name), join(directory, name));
  }
  fs.symlinkSync(host, join(directory, "bin/codex-code-mode-host"));
  // Codex looks beside its real path, so a symlink here would select the original host.
  try {
    fs.linkSync(codex, copy);
  } catch {
    fs.copyFileSync(codex, copy, fs.constants.COPYFILE_FICLONE);
  }
  return copy;
}
