// Compiles the addon for the running Node, in a checkout or in an installed package.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";

const { platform, arch, versions } = process;
const libc = existsSync("/etc/alpine-release") ? "musl" : "glibc"; // As node-gyp-build decides.

/** Relative to the package's root, which must be the working directory. */
export const PREBUILD = `prebuilds/${platform}-${arch}/sealrun.abi${versions.modules}.${libc}.node`;

export function compileAddon() {
  const env = { JOBS: "max", ...process.env, npm_config_loglevel: "warn" };
  // Node's own headers need no download, and npm's settings may name those of another Node.
  const prefix = join(process.execPath, "../..");
  if (existsSync(join(prefix, "include/node/node.h"))) {
    env.npm_config_nodedir = env.npm_package_config_node_gyp_nodedir = prefix;
  }
  try {
    // `npm pack --json` runs this, and owns stdout.
    execFileSync("node-gyp", ["rebuild"], { env, stdio: ["ignore", 2, 2] });
    mkdirSync(dirname(PREBUILD), { recursive: true });
    renameSync("build/Release/sealrun.node", PREBUILD);
  } finally {
    // node-gyp-build would load a file from here on any Node, and another major crashes on it.
    rmSync("build", { recursive: true, force: true });
  }
}
