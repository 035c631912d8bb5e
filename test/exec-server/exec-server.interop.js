import assert from "node:assert/strict";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:net";
import { base64, ExecClient } from "../support/interop/exec-client.js";
import { NAMES } from "../support/interop/exec-table.js";
import { DIRECTORY, HOST_NAME, Sshd, useSshd } from "../support/interop/sshd.js";
import { cli, isAlive, startCli, until } from "../support/processes.js";
import { sha256, useScratch } from "../support/scratch.js";

const local = useScratch("/var/tmp");
const connect = (sshd, env) => ExecClient.ours(sshd, local.root, env).greet();
const INHERIT = {
  inherit: "all",
  ignoreDefaultExcludes: true,
  exclude: [],
  set: {},
  includeOnly: [],
};

/** The target shares this machine's process ids. */
async function startSleeper(client) {
  const process = await client.start("sleep 50 & echo pid $!.; wait");
  return { process, pid: Number((await process.prints(/pid (\d+)\./))[1]) };
}

describe("sealrun exec-server", () => {
  const sshd = useSshd();
  let client;
  before(async () => (client = await connect(sshd, { OPERATORS: "canary", LC_OWN: "canary" })));
  after(() => client[Symbol.asyncDispose]());
  afterEach(() => assert.deepEqual(fs.readdirSync(local.root), []));
  const write = (name, data, sandbox) =>
    client.request("fs/writeFile", { path: client.uri(name), dataBase64: base64(data), sandbox });

  it("runs in the target's directory, with the target's variables alone", async () => {
    const { stdout, stderr } = await client.run("uname -n; pwd; env", { envPolicy: INHERIT });
    assert.deepEqual([...stdout.split("\n", 2), stderr], [HOST_NAME, DIRECTORY, ""]);
    assert.match(stdout, /^TARGETS_TOKEN=secret$/m);
    assert.doesNotMatch(stdout, /canary|SSH_AUTH_SOCK|sealrun_script/);
    const envPolicy = { ...INHERIT, ignoreDefaultExcludes: false, includeOnly: ["targets_*"] };
    assert.equal(
      (await client.run("", { argv: ["env"], envPolicy })).stdout.replace(/PATH=.*\n/, ""),
      "TARGETS_OWN=yes\n",
    );
  });

  it("walks names that hold newlines", async () => {
    await client.call("fs/createDirectory", { path: client.uri("odd") });
    for (const name of NAMES) await write(`odd/${name}`, name);
    const options = {
      maxDepth: 1,
      maxDirectories: 9,
      maxEntries: 99,
      followDirectorySymlinks: true,
    };
    const { entries } = await client.call("fs/walk", { path: client.uri("odd"), options });
    assert.deepEqual(
      entries.map(({ path }) => path),
      NAMES.toSorted().map((name) => client.uri(`odd/${name}`)),
    );
    assert.deepEqual(fs.readdirSync(sshd.file("odd")).toSorted(), NAMES.toSorted());
  });

  it("sends all of a large output, and retains only its end", async () => {
    const process = await client.start("head -c 5000000 /dev/urandom | tee random");
    await process.ending();
    assert.equal(sha256(process.bytes("stdout")), sha256(fs.readFileSync(sshd.file("random"))));
    const { chunks } = await process.call("read");
    const kept = Buffer.concat(chunks.map(({ chunk }) => Buffer.from(chunk, "base64")));
    assert.ok(kept.length > 2 ** 19 && kept.length <= 2 ** 20);
    assert.ok(kept.equals(process.bytes("stdout").subarray(-kept.length)));
  });

  it("runs more commands at once than sshd allows sessions", async () => {
    const numbers = Array.from({ length: 20 }, (_, index) => `${index}\n`);
    const endings = await Promise.all(numbers.map((each) => client.run(`sleep 0.3; echo ${each}`)));
    assert.deepEqual(
      endings.map(({ stdout }) => stdout),
      numbers,
    );
  });

  it("ends a command's whole group when told to, and when its client goes or is killed", async () => {
    const { process, pid } = await startSleeper(client);
    await process.call("terminate");
    await until(() => !isAlive(pid));
    for (const leave of [(child) => child.stdin.end(), (child) => child.kill("SIGKILL")]) {
      const other = await connect(sshd);
      const sleeper = await startSleeper(other);
      leave(other.child);
      await until(() => !isAlive(sleeper.pid));
    }
  });

  describe("under a sandbox policy", () => {
    for (const tty of [false, true]) {
      it(`lets a command ${tty ? "on a terminal " : ""}write only what the policy says`, async () => {
        const run = (mode, script) => client.run(script, { tty, sandbox: client.sandbox(mode) });
        const denied = { exitCode: 1, sandboxDenied: true };
        assert.partialDeepStrictEqual(await run("read-only", "touch made"), denied);
        for (const path of ["/home/app/made", "/tmp/made", ".git/config", ".codex/config.toml"]) {
          assert.partialDeepStrictEqual(
            await run("workspace-write", `mkdir -p "$(dirname ${path})"; touch ${path}`),
            denied,
          );
        }
        assert.equal((await run("workspace-write", "touch made && rm made")).exitCode, 0);
        await client.run("true");
        assert.deepEqual(fs.globSync(".*", { cwd: sshd.file() }), []);
      });
    }

    it("keeps a missing .git from being made when another connection's sandbox ends", async () => {
      const params = { sandbox: client.sandbox("workspace-write"), pipeStdin: true };
      const waiting = await client.start("echo ready; read -r _; mkdir -p .git/hooks", params);
      await waiting.prints(/ready/);
      {
        await using other = await connect(sshd);
        await other.run("true", params);
      }
      await waiting.write("\n");
      assert.equal((await waiting.ending()).sandboxDenied, true);
      await client.run("true");
      assert.deepEqual(fs.globSync(".*", { cwd: sshd.file() }), []);
    });

    it("protects a further root's .git, and is not stopped by a link there or by a root that is a file", async () => {
      const sandbox = client.sandbox("workspace-write");
      sshd.write("tree/srv/more/.git/config", "");
      sshd.write("tree/srv/log", "");
      for (const path of ["file:///srv/more", "file:///srv/log"]) {
        sandbox.permissions.file_system.entries.push({
          path: { type: "path", path },
          access: "write",
        });
      }
      const status = async (script) => (await client.run(script, { sandbox })).exitCode;
      assert.equal(await status("ln -s /etc /srv/more/.codex"), 0);
      assert.equal(await status("echo line >>/srv/log"), 0);
      assert.equal(await status("touch /srv/more/.git/config"), 1);
    });

    it("holds file operations to it, through links too", async () => {
      fs.symlinkSync("/home/app/.bashrc", sshd.file("escape"));
      fs.symlinkSync("/home/app", sshd.file("home"));
      const before = sshd.read("tree/home/app/.bashrc");
      const sandbox = client.sandbox("workspace-write");
      for (const name of ["escape", "home/.bashrc", "/home/app/.bashrc", ".git"]) {
        assert.ok((await write(name, "x", sandbox)).error, name);
      }
      const path = client.uri("home/.bashrc");
      const copy = { sourcePath: path, destinationPath: client.uri("home/copy"), recursive: false };
      assert.ok((await client.request("fs/remove", { path, sandbox })).error);
      assert.ok((await client.request("fs/copy", { ...copy, sandbox })).error);
      assert.ok((await client.request("fs/createDirectory", { path: `${path}.d`, sandbox })).error);
      assert.deepEqual(fs.readdirSync(sshd.path("tree/home/app")), [".bashrc"]);
      assert.equal(sshd.read("tree/home/app/.bashrc"), before);

      assert.equal((await write("kept", "x", client.sandbox("read-only"))).error.code, -32603);
      for (const size of [5, 500_000]) {
        assert.deepEqual((await write("kept", "\0".repeat(size), sandbox)).result, {});
        assert.equal(fs.statSync(sshd.file("kept")).size, size);
      }
    });

    it("cuts off the network and Unix sockets unless the policy allows them", async () => {
      const answer = (socket) => socket.end();
      await using tcp = createServer(answer).listen(0, "127.0.0.1");
      await using unix = createServer(answer).listen(sshd.file("socket"));
      await Promise.all([once(tcp, "listening"), once(unix, "listening")]);
      for (const address of [
        `INET->new("127.0.0.1:${tcp.address().port}")`,
        'UNIX->new("socket")',
      ]) {
        const script = `perl -MIO::Socket -e 'IO::Socket::${address} or exit 9'`;
        const run = (network) =>
          client.run(script, { sandbox: client.sandbox("read-only", network) });
        assert.deepEqual(
          [(await run("enabled")).exitCode, (await run("restricted")).exitCode],
          [0, 9],
        );
      }
    });

    it("lets no datagram reach a Unix socket outside, and leaves other sockets alone", async () => {
      const perl = (code) => `perl -MSocket -e '$| = 1; ${code}'`;
      const address = 'pack_sockaddr_un("datagrams")';
      const listener = await client.start(
        perl(`socket(S, AF_UNIX, SOCK_DGRAM, 0); bind(S, ${address}); print "ready"; sleep 50`),
      );
      await listener.prints(/ready/);
      const status = async (code, network) =>
        (
          await client.run(perl(`${code} or exit 9`), {
            sandbox: client.sandbox("read-only", network),
          })
        ).exitCode;
      for (const make of [
        "socket(S, AF_UNIX, SOCK_DGRAM",
        "socket(S, AF_UNIX, SOCK_RAW",
        "socketpair(S, T, AF_UNIX, SOCK_DGRAM",
      ]) {
        const code = `${make}, 0) and send(S, "x", 0, ${address})`;
        assert.deepEqual([await status(code, "enabled"), await status(code)], [0, 9], make);
      }
      const harmless = `socketpair(S, T, AF_UNIX, SOCK_STREAM, 0) and
        socketpair(U, V, AF_UNIX, SOCK_SEQPACKET, 0) and socket(W, AF_INET, SOCK_DGRAM, 0)`;
      assert.equal(await status(harmless), 0);
      await listener.call("terminate");
    });

    it("interrupts and terminates a command inside it", async () => {
      const params = { sandbox: client.sandbox("workspace-write") };
      const trapping = await client.start(
        "trap 'echo caught; exit 5' INT; echo ready; sleep 50",
        params,
      );
      await trapping.prints(/ready/);
      await trapping.call("signal", { signal: "interrupt" });
      assert.partialDeepStrictEqual(await trapping.ending(), {
        exitCode: 5,
        stdout: "ready\ncaught\n",
      });
      const sleeping = await client.start("setsid sleep 50 & echo ready; wait", params);
      await sleeping.prints(/ready/);
      await sleeping.call("terminate");
      assert.equal((await sleeping.ending()).exitCode, 137);
    });

    it("refuses a policy that it cannot enforce", async () => {
      const sandbox = client.sandbox("read-only");
      sandbox.permissions.file_system.entries.push({
        path: { type: "path", path: "file:///home" },
        access: "deny",
      });
      for (const params of [{ sandbox }, { sandbox: {} }, { enforceManagedNetwork: true }]) {
        const { error } = await client.request(
          "process/start",
          client.startParams("touch ran", params),
        );
        assert.match(error.message, /cannot be enforced/);
      }
      assert.ok(!fs.existsSync(sshd.file("ran")));
    });
  });

  it("gives up connecting on Ctrl-C", async () => {
    await using silent = createServer().listen(0, "127.0.0.1");
    await once(silent, "listening");
    const args = ["exec-server", "--target", `ssh://box:${silent.address().port}/x`];
    const { child, done } = startCli(args, { env: { PATH: sshd.searchPath }, detached: true });
    const [socket] = await once(silent, "connection");
    process.kill(-Number(child.pid), "SIGINT");
    await once(socket.resume(), "close");
    assert.equal((await done).status, 3);
  });

  it("says why it cannot use a target", async () => {
    const start = (url) =>
      cli(["exec-server", "--target", url], { env: { PATH: sshd.searchPath } });
    for (const url of [
      "box",
      "http://box/x",
      "ssh://box",
      "ssh://-oProxyCommand=x/x",
      "ssh://a%3Bb@box/x",
      "ssh://a:b@box/x",
      "ssh://box/~/../tmp",
    ]) {
      const { status, stderr } = await start(url);
      assert.equal(status, 2, url);
      assert.match(stderr, /--target must be ssh:/);
    }
    assert.match((await start("ssh://box/absent")).stderr, /its directory is missing/);
    const known = sshd.read("known_hosts");
    sshd.write("known_hosts", "");
    const stranger = await start(sshd.url);
    sshd.write("known_hosts", known);
    assert.equal(stranger.status, 3);
    assert.match(stranger.stderr, /Host key verification failed/);
  });
});

describe("sealrun exec-server, on a target of its own", () => {
  it("refuses every sandboxed request where there is no bubblewrap", async () => {
    await using sshd = await new Sshd("/var/tmp").start({ isBusyBox: true });
    await using client = await connect(sshd);
    const sandbox = client.sandbox("workspace-write");
    for (const { error } of [
      await client.request("process/start", client.startParams("touch ran", { sandbox })),
      await client.request("fs/writeFile", { path: client.uri("ran"), dataBase64: "", sandbox }),
    ]) {
      assert.match(error.message, /--sandbox danger-full-access/);
    }
    assert.deepEqual(fs.readdirSync(sshd.file()), []);
  });

  it("keeps the old file, ends its commands and fails loudly when the connection breaks", async () => {
    await using sshd = await new Sshd("/var/tmp").start();
    fs.writeFileSync(sshd.file("data"), "old");
    const client = await connect(sshd);
    const { pid } = await startSleeper(client);
    const watcher = fs.watch(sshd.file(), (_event, name) => {
      if (!(fs.statSync(sshd.file(name), { throwIfNoEntry: false })?.size > 1000)) return;
      watcher.close();
      sshd.kill();
    });
    const dataBase64 = base64(Buffer.alloc(100e6));
    assert.ok(
      (await client.request("fs/writeFile", { path: client.uri("data"), dataBase64 })).error,
    );
    assert.equal(await client.closed, 4);
    assert.match(client.stderr, /the connection to the target was lost/);
    await until(() => !isAlive(pid) && fs.readdirSync(sshd.file()).length === 1);
    assert.equal(fs.readFileSync(sshd.file("data"), "utf8"), "old");
  });
});
