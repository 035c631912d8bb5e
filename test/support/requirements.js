// The one way for a test to depend on what a machine may lack. Each probe asks the system, and not
// sealrun, so that a broken mechanism of ours cannot pass for a missing one.
import { spawnSync } from "node:child_process";
import { join } from "node:path";

/** The command line of stock cosign, in a network namespace from which it can contact nothing. */
export const OFFLINE_COSIGN = ["scripts/loopback-only", ".cache/cosign/bin/cosign"].map((path) =>
  join(import.meta.dirname, "../..", path),
);

const succeeds = (command, ...args) => spawnSync(command, args, { stdio: "ignore" }).status === 0;

// landlock_create_ruleset(NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) returns the ABI.
const hasLandlock = (abi) =>
  isLinux &&
  succeeds(
    "python3",
    "-c",
    `import ctypes, sys; sys.exit(ctypes.CDLL(None).syscall(444, None, 0, 1) < ${abi})`,
  );
const isLinux = process.platform === "linux";

const REQUIREMENTS = {
  linux: ["Linux", () => isLinux],
  root: ["the root user", () => process.getuid() === 0],
  strace: ["a working strace", () => succeeds("strace", "-o", "/dev/null", "true")],
  cosign: [
    "cosign from scripts/install-cosign, and user namespaces",
    () => succeeds(...OFFLINE_COSIGN, "version"),
  ],
  busybox: [
    "BusyBox, and namespaces in which it can be mounted as /bin/sh",
    () => succeeds("unshare", "-rmpf", "--mount-proc", "busybox", "true"),
  ],
  tmpfs: [
    "a user namespace that can mount a tmpfs",
    () => succeeds("unshare", "-rm", "mount", "-t", "tmpfs", "tmpfs", "/tmp"),
  ],
  landlock: ["Landlock, and python3 to ask for it", () => hasLandlock(1)],
  landlock5: ["Landlock ABI 5, and python3 to ask for it", () => hasLandlock(5)],
  landlock8: ["Landlock ABI 8, and python3 to ask for it", () => hasLandlock(8)],
};

/**
 * Whether the machine meets a requirement of `subject`. If it does not, this prints why `subject`
 * is skipped. Under `.ci/run` it throws instead, unless SEALRUN_TEST_EXEMPT names the requirement.
 */
export function has(name, subject) {
  const [description, isMet] = REQUIREMENTS[name];
  if (isMet()) return true;
  const { SEALRUN_TEST_STRICT, SEALRUN_TEST_EXEMPT = "" } = process.env;
  const reason = `"${subject}" needs ${description}`;
  if (SEALRUN_TEST_STRICT && !SEALRUN_TEST_EXEMPT.split(" ").includes(name)) {
    throw new Error(`${reason}. Provide it, or add "${name}" to SEALRUN_TEST_EXEMPT.`);
  }
  console.warn(`\nSkipped: ${reason}.`);
  return false;
}

/** The same for a test or a `before` hook, which passes its `this`. */
export function need(context, name) {
  if (!has(name, context.test.fullTitle())) context.skip();
}
