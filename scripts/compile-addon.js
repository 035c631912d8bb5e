// Compiles the addon for the running Node, in a checkout or in an installed package.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";

const { platform, arch, versions } = process;
const libc = existsSync("/etc/alpine-release") ? "musl" : "glibc"; // As node-gyp-build decides.

/** Relative to the package's root, which must be the working directory. */
export const PREBUILD = `prebuilds/${platform}-${arch}/sealrun.abi${versions.modules}.${libc}.node`;

/** `build` is given the function that runs a build tool, and must leave `PREBUILD` behind. */
function compileWith(build) {
  const env = { JOBS: "max", ...process.env, npm_config_loglevel: "warn" };
  // Node's own headers need no download, and npm's settings may name those of another Node.
  const prefix = join(process.execPath, "../..");
  if (existsSync(join(prefix, "include/node/node.h"))) {
    env.npm_config_nodedir = env.npm_package_config_node_gyp_nodedir = prefix;
  }
  try {
    // `npm pack --json` runs this, and owns stdout.
    build((tool, ...args) => execFileSync(tool, args, { env, stdio: ["ignore", 2, 2] }));
  } finally {
    // node-gyp-build would load a file from here on any Node, and another major crashes on it.
    rmSync("build", { recursive: true, force: true });
  }
}

export function prebuildAddon() {
  compileWith((run) => run("prebuildify", "--no-napi", "--tag-libc", "--target", versions.node));
}

/** An installed package has only npm's own node-gyp. */
export function compileAddon() {
  compileWith((run) => {
    run("node-gyp", "rebuild");
    mkdirSync(dirname(PREBUILD), { recursive: true });
    renameSync("build/Release/sealrun.node", PREBUILD);
  });
}
