// Targets that are set up as people's machines are. No test here needs Codex.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { ExecClient } from "../support/interop/exec-client.js";
import { Sshd } from "../support/interop/sshd.js";
import { useScratch } from "../support/scratch.js";

const local = useScratch("/var/tmp");
const startSshd = (options) => new Sshd("/var/tmp").start(options);
const connect = (sshd, env) => ExecClient.ours(sshd, local.root, env).greet();

async function sandboxRefusal(options) {
  await using sshd = await startSshd(options);
  await using client = await connect(sshd);
  const params = client.startParams("true", { sandbox: client.sandbox("read-only") });
  return (await client.request("process/start", params)).error.message;
}

/** These mostly wait, so they all start at once. */
const WAITING = {
  async "keeps idle shells and quiet commands open under sshd's ChannelTimeout"() {
    await using sshd = await startSshd({ settings: "ChannelTimeout *=6s" });
    await using client = await connect(sshd);
    const quiet = [undefined, client.sandbox("read-only")].flatMap((sandbox) =>
      [false, true].map(async (tty) => {
        const ending = await client.run("sleep 8; printf done; exit 7", { tty, sandbox });
        assert.deepEqual(
          [ending.exitCode, ending.stdout + ending.stderr + ending.pty],
          [7, "done"],
        );
      }),
    );
    await Promise.all(quiet);
    await client.call("fs/getMetadata", { path: client.uri() });
  },

  async "works where a login file gives terminals to tmux, and says why a terminal does not"() {
    await using sshd = await startSshd();
    // tmux's server ends with its client.
    sshd.write("tree/home/app/.tmux.conf", "set -s exit-unattached on\n");
    sshd.write(
      "tree/home/app/.bashrc",
      '[ -n "$SSH_TTY" ] && [ -z "$TMUX" ] && LANG=C.UTF-8 TERM=xterm exec tmux\n',
    );
    await using client = await connect(sshd);
    assert.equal((await client.run("echo plain")).stdout, "plain\n");
    const params = client.startParams("touch ran", { tty: true });
    const { error } = await client.request("process/start", params);
    assert.match(error.message, /did not finish within 15 s[^]*only in an interactive shell/);
    assert.deepEqual(fs.readdirSync(sshd.file()), []);
  },

  async "gives up on a login that never runs its command"() {
    await using sshd = await startSshd();
    sshd.write("tree/home/app/.bashrc", "exec cat >/dev/null\n");
    const client = ExecClient.ours(sshd, local.root);
    assert.equal(await client.closed, 3);
    assert.match(client.stderr, /did not finish within 15 s[^]*only in an interactive shell/);
  },
};

describe("a target", () => {
  const outcomes = new Map();
  before(() => {
    for (const [title, test] of Object.entries(WAITING)) {
      outcomes.set(title, test());
      outcomes.get(title).catch(() => {});
    }
  });

  it("names the container's option when parts of /proc are covered", async () => {
    assert.match(
      await sandboxRefusal({ mounts: ["--ro-bind", "/dev/null", "/proc/version"] }),
      /Can't mount proc.*systempaths=unconfined.*unmask=ALL/,
    );
  });

  // A test cannot change the kernel's policy, so a script prints what bubblewrap does under it.
  for (const [complaint, advice] of [
    ["loopback: Failed RTM_NEWADDR: Operation not permitted", /profile bwrap \/usr\/bin\/bwrap/],
    ["setting up uid map: Permission denied", /apparmor_parser -r/],
    ["No permissions to create a new namespace", /user\.max_user_namespaces/],
  ]) {
    it(`names the fix for "${complaint}"`, async () => {
      const bwrap = local.write(
        "bwrap",
        `#!/bin/sh\necho 'bwrap: ${complaint}' >&2; exit 1`,
        0o755,
      );
      assert.match(
        await sandboxRefusal({ mounts: ["--ro-bind", bwrap, "/usr/bin/bwrap"] }),
        advice,
      );
    });
  }

  it("is reached whatever the length of the temporary directory's path", async () => {
    await using sshd = await startSshd();
    // The first is short enough for the socket, but not for the name that ssh first gives it.
    for (const [name, length] of [
      ["TMPDIR", 80],
      ["XDG_RUNTIME_DIR", 200],
    ]) {
      const directory = local.path("d").padEnd(length, "d");
      fs.mkdirSync(directory);
      await using client = await connect(sshd, { [name]: directory });
      assert.equal((await client.run("echo reached")).stdout, "reached\n");
    }
  });

  it("keeps no placeholder when its client leaves during sandboxed writes", async () => {
    await using sshd = await startSshd();
    {
      await using client = await connect(sshd);
      const params = { dataBase64: "", sandbox: client.sandbox("workspace-write") };
      for (const name of "abcde") {
        void client.request("fs/writeFile", { path: client.uri(name), ...params });
      }
    }
    assert.deepEqual(fs.globSync(".*", { cwd: sshd.file() }), []);
  });

  for (const title of Object.keys(WAITING)) it(title, () => outcomes.get(title));
});
