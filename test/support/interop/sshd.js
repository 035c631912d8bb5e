// Another machine: a real sshd on loopback, with its own keys, user, file tree and host name.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { freePort, isAlive, start, until } from "../processes.js";
import { Scratch } from "../scratch.js";
import { descendantsOf, signalNamed } from "./codex.js";

export const HOST_NAME = "faraway";
export const DIRECTORY = "/srv/the app";

const which = (name) =>
  execFileSync("sh", ["-c", `command -v ${name}`], { encoding: "utf8" }).trim();
const readOnly = (...paths) => paths.flatMap((path) => ["--ro-bind-try", path, path]);

/** Its utilities are this machine's, or only BusyBox's and no bubblewrap. */
function programMounts(scratch, isBusyBox) {
  if (!isBusyBox) return readOnly("/usr", "/bin", "/etc/alternatives");
  fs.mkdirSync(scratch.path("busybox"));
  fs.copyFileSync(which("busybox"), scratch.path("busybox/busybox"));
  for (const name of execFileSync("busybox", ["--list"], { encoding: "utf8" }).split("\n")) {
    if (name && name !== "busybox") fs.symlinkSync("busybox", scratch.path(`busybox/${name}`));
  }
  return [...readOnly("/usr/lib", "/usr/sbin/sshd"), "--ro-bind", scratch.path("busybox"), "/bin"];
}

export class Sshd extends Scratch {
  url = `ssh://box${encodeURI(DIRECTORY)}`;
  #server;

  /** The operator's PATH, whose `ssh` has a configuration that asks for all that must not happen. */
  get searchPath() {
    return `${this.path("bin")}:${process.env.PATH}`;
  }

  /** Where a file of the target's directory can be seen from here. */
  file(name = "") {
    return this.path(`tree${DIRECTORY}/${name}`);
  }

  async start({ isBusyBox = false, settings = "", mounts = [] } = {}) {
    const port = (this.port = await freePort());
    for (const name of ["srv/the app", "home/app", "tmp", "etc"]) {
      fs.mkdirSync(this.path(`tree/${name}`), { recursive: true });
    }
    for (const key of ["tree/etc/host", "key"]) {
      execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", this.path(key)]);
    }
    this.write("tree/etc/passwd", `app:x:1000:1000::/home/app:/bin/${isBusyBox ? "sh" : "bash"}\n`);
    this.write("tree/etc/group", "app:x:1000:\n");
    this.write("tree/etc/authorized", this.read("key.pub"));
    this.write("tree/home/app/.bashrc", "echo a greeting; echo a complaint >&2\n");
    this.write(
      "tree/etc/sshd_config",
      `${settings}\nListenAddress 127.0.0.1:${port}\nHostKey /etc/host\nAuthorizedKeysFile /etc/authorized
       PidFile none\nStrictModes no\nAcceptEnv *\nSetEnv TARGETS_OWN=yes TARGETS_TOKEN=secret\n`,
    );
    this.write("known_hosts", `box ${this.read("tree/etc/host.pub")}`);
    this.write(
      "ssh_config",
      `HostName 127.0.0.1\nPort ${port}\nUser app\nIdentityFile ${this.path("key")}\nBatchMode yes\nHostKeyAlias box
       UserKnownHostsFile ${this.path("known_hosts")}\nStrictHostKeyChecking yes
       ForwardAgent yes\nSendEnv *\nSetEnv CONFIGURED=canary\n`,
    );
    this.write(
      "bin/ssh",
      `#!/bin/sh\nexec ${which("ssh")} -F ${this.path("ssh_config")} "$@"\n`,
      0o755,
    );

    const identity = ["--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"];
    this.#server = start("bwrap", [
      ...identity,
      ...`--die-with-parent --unshare-uts --hostname ${HOST_NAME}`.split(" "),
      "--bind",
      this.path("tree"),
      ..."/ --dev /dev --bind /proc /proc".split(" "),
      ...readOnly("/lib", "/lib64"),
      ...programMounts(this, isBusyBox),
      ...mounts,
      ..."/usr/sbin/sshd -D -e -f /etc/sshd_config".split(" "),
    ]);
    await until(() => {
      assert.equal(this.#server.child.exitCode, null, this.log);
      return this.log.includes("Server listening");
    });
    return this;
  }

  get log() {
    return this.#server.printed.stderr;
  }

  /** Signals the listener and every connection, and none of the commands that they started. */
  kill(signal = "SIGKILL") {
    signalNamed(descendantsOf(this.#server.child.pid), /^sshd/, signal);
  }

  async [Symbol.asyncDispose]() {
    this.kill();
    await until(() => !isAlive(this.#server.child.pid));
    execFileSync("chmod", ["-R", "u+rwX", this.root]);
    this.remove();
  }
}

/** A target for the enclosing `describe`. */
export function useSshd(options) {
  const sshd = new Sshd("/var/tmp");
  before(() => sshd.start(options));
  after(() => sshd[Symbol.asyncDispose]());
  return sshd;
}
