// Compiles the addon for the running Node, in a checkout or in an installed package.
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";

const { platform, arch, versions } = process;
const libc = existsSync("/etc/alpine-release") ? "musl" : "glibc"; // As node-gyp-build decides.

/** Relative to the package's root, which must be the working directory. */
const prebuildFor = (cpu) =>
  `prebuilds/${platform}-${cpu}/sealrun.abi${versions.modules}.${libc}.node`;

export const PREBUILD = prebuildFor(arch);

/** Only Linux x64 with glibc cross-compiles. */
export const ARM64_PREBUILD =
  platform === "linux" && arch === "x64" && libc === "glibc" ? prebuildFor("arm64") : undefined;

const ARM64_COMPILER = "aarch64-linux-gnu-g++";
const PREBUILDIFY = ["prebuildify", "--no-napi", "--tag-libc", "--target", versions.node];

/** `build` is given the function that runs a build tool, and must leave a prebuild behind. */
function compileWith(build, toolchain = {}) {
  const env = { JOBS: "max", ...process.env, ...toolchain, npm_config_loglevel: "warn" };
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
  compileWith((run) => run(...PREBUILDIFY));
}

export const hasArm64Compiler = () => spawnSync(ARM64_COMPILER, ["--version"]).status === 0;

/** The headers that the addon takes from Node are the same on every processor. */
export function prebuildArm64Addon() {
  compileWith((run) => run(...PREBUILDIFY, "--arch", "arm64"), { CXX: ARM64_COMPILER });
}

/** An installed package has only npm's own node-gyp. */
export function compileAddon() {
  compileWith((run) => {
    run("node-gyp", "rebuild");
    mkdirSync(dirname(PREBUILD), { recursive: true });
    renameSync("build/Release/sealrun.node", PREBUILD);
  });
}
