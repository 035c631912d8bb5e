import assert from "node:assert/strict";
import * as fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { askAppServer } from "../support/interop/codex.js";
import { ExecClient } from "../support/interop/exec-client.js";
import { exec, say, startProvider } from "../support/interop/mock-provider.js";
import { assertStatus, hostUnder, Operator, shell } from "../support/interop/operator.js";
import { RELEASES } from "../support/interop/releases.js";
import { DIRECTORY, HOST_NAME, Sshd, useSshd } from "../support/interop/sshd.js";
import { openTerminal } from "../support/interop/terminal.js";
import { until } from "../support/processes.js";
import { makeKeys, openReceipt } from "../support/receipts.js";

const PIXEL =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const PATCH = `await tools.apply_patch("*** Begin Patch\\n*** Add File: new dir/patched\\n+hello\\n*** End Patch");`;
const TERMINAL = `
  const { session_id } = await tools.exec_command({ cmd: "read -r x; echo $x on $(tty)", tty: true, login: false, yield_time_ms: 250 });
  text((await tools.write_stdin({ session_id, chars: "typed\\n", yield_time_ms: 20000 })).output);`;
/** Goes on trying after the first command has been cut off. */
const PERSISTENT = `for (const cmd of ["touch started; sleep 40", "touch after"]) {
  await tools.exec_command({ cmd, login: false, yield_time_ms: 30000 }).catch(() => {});
}`;

function operatorOf(sshd, release, provider, settings) {
  const operator = new Operator(release, provider, settings);
  Object.assign(operator.options.env, { PATH: sshd.searchPath, OPERATORS: "canary" });
  return operator;
}

const assertUntouched = (operator) =>
  assert.deepEqual(fs.readdirSync(operator.path("workspace")), []);

for (const release of RELEASES) {
  describe(`sealrun codex --target, on ${release.version}`, () => {
    const sshd = useSshd();
    const target = ["--target", sshd.url];

    it("verifies which machine answers, and leaves no marker", async () => {
      const operator = operatorOf(sshd, release);
      // It is too long to hold a Unix socket.
      fs.mkdirSync((operator.options.env.TMPDIR = operator.path("t".repeat(110))));
      const result = await operator.sealrun("verify", ...target);
      assertStatus(result, 0);
      assert.match(result.stdout, /Its commands run on ssh:.*\nBubblewrap enforces/);
      assert.deepEqual(fs.readdirSync(sshd.path("tree/tmp")), []);
    });

    it("fails a Codex that works locally whatever its home says", async () => {
      const operator = operatorOf(sshd, release);
      const script = `#!/bin/sh
        rm -f "$CODEX_HOME/environments.toml"
        [ -e "$0.real" ] || ln "\${0%/bin/codex}/codex-path/real" "$0.real"
        exec "$0.real" "$@"`;
      operator.codex = operator.write("tree/bin/codex", script, 0o755);
      fs.cpSync(`${release.tree}/codex-package.json`, operator.path("tree/codex-package.json"));
      fs.mkdirSync(operator.path("tree/codex-path"));
      fs.symlinkSync(release.codex, operator.path("tree/codex-path/real"));
      assertStatus(await operator.sealrun("verify"), 0);
      operator.pin("job", shell("touch ran"));
      const result = await operator.run("job", ...target, "--sandbox", "workspace-write");
      assertStatus(result, 3);
      assert.match(result.stderr, /the target did not answer/);
      assertUntouched(operator);
    });

    it("runs a pinned program whose commands, terminal, patch and image are the target's", async () => {
      const operator = operatorOf(sshd, release);
      fs.writeFileSync(sshd.file("dot.png"), PIXEL, "base64");
      const view = `image(await tools.view_image({ path: "dot.png" }));`;
      const outside = shell("touch /home/app/outside");
      const digest = operator.pin(
        "job",
        shell("uname -n; pwd; env") + TERMINAL + PATCH + view + outside,
      );
      const result = await operator.run("job", ...target, "--sandbox", "workspace-write", "--json");
      assertStatus(result, 0);
      const { output, attestation } = JSON.parse(result.stdout);
      assert.equal(attestation.parserInputSha256, digest);
      assert.deepEqual(output[0].text.split("\n", 2), [HOST_NAME, DIRECTORY]);
      assert.doesNotMatch(output[0].text, /canary/);
      assert.ok(
        !output[0].text.includes(operator.stateDir) && !output[0].text.includes(operator.root),
      );
      assert.match(output[1].text, /typed on \/dev\//);
      assert.match(output[2].url, /^data:.*;base64,iVBOR/);
      assert.match(output[3].text, /Read-only file system/);
      assert.equal(fs.readFileSync(sshd.file("new dir/patched"), "utf8"), "hello\n");
      assertUntouched(operator);
    });

    it("gives a live model the target's directory and instructions, and not this machine", async () => {
      using provider = await startProvider([
        exec("there", shell("uname -n; pwd")),
        exec("here", shell("touch ran", { environment_id: "local" })),
        say("done"),
      ]);
      const operator = operatorOf(sshd, release, provider);
      operator.write("home/environments.toml", "include_local = true");
      fs.symlinkSync("workspace", operator.path("link"));
      fs.writeFileSync(sshd.file("AGENTS.md"), "Mind the target's gap.");
      const args = ["exec", "--skip-git-repo-check", "-C", operator.path("link"), "go"];
      assertStatus(await operator.start(operator.launchArgv([], args, target)).done, 0);
      assert.match(JSON.stringify(provider.requests[0]), /Mind the target's gap/);
      assert.match(JSON.stringify(provider.requests[0]), /another machine.*the app/);
      assert.ok(
        provider.outputOf("there").includes(`${HOST_NAME}\n${DIRECTORY}\n`),
        provider.outputOf("there"),
      );
      assert.match(provider.outputOf("here"), /unknown turn environment id `local`/);
      assertUntouched(operator);
    });

    it("sends the TUI's work there too", async () => {
      // The TUI may also ask for a title, and for a model that it knows it offers a newer one.
      const model = ({ text, input }) => {
        if (text?.format?.type === "json_schema") return say('{"title":"A job"}');
        const result = input.find(({ type }) => type === "custom_tool_call_output");
        return result ? say(JSON.stringify(result.output)) : exec("there", shell("uname -n"));
      };
      using provider = await startProvider(Array(5).fill(model));
      const operator = operatorOf(sshd, release, provider, { model: "scripted" });
      using terminal = openTerminal(operator, operator.launchArgv([], ["go"], target));
      await terminal.shows(new RegExp(`"${HOST_NAME}`));
    });

    it("lets no app-server client run a command or write a file here", async () => {
      const operator = operatorOf(sshd, release);
      const { cwd, env } = operator.options;
      const [command, ...args] = operator.launchArgv([], ["app-server"], target);
      await using client = new ExecClient(command, args, cwd, env);
      await client.call("initialize", { clientInfo: { name: "test", version: "1" } });
      const { thread } = await client.call("thread/start", {});
      for (const { error } of [
        await client.request("command/exec", { command: ["touch", "ran"] }),
        await client.request("thread/shellCommand", { threadId: thread.id, command: "touch ran" }),
        await client.request("fs/writeFile", { path: `${cwd}/ran`, dataBase64: "" }),
      ]) {
        assert.match(error.message, /local \w+ is not configured/);
      }
      assertUntouched(operator);
    });

    it("keeps the operator's local programs only if asked to", async () => {
      using provider = await startProvider(Array(2).fill(say("done")));
      const marks = fs.mkdtempSync(sshd.path("marks"));
      const operator = operatorOf(sshd, release, provider, {
        notify: ["sh", "-c", `touch ${marks}/notify`],
      });
      const hook = (name) =>
        JSON.stringify({
          hooks: {
            SessionStart: [{ hooks: [{ type: "command", command: `touch ${marks}/${name}` }] }],
          },
        });
      operator.write("workspace/.codex/hooks.json", hook("project"));
      operator.write("workspace/.codex/config.toml", "features.codex_hooks = true");
      const turn = (codexFlags, ...flags) => {
        const args = ["exec", "--skip-git-repo-check", ...codexFlags, "go"];
        return operator.start(operator.launchArgv([], args, [...target, ...flags])).done;
      };
      const trustAll = ["--dangerously-bypass-hook-trust"];
      async function assertSwitchedOff(file) {
        const result = await turn(trustAll);
        assertStatus(result, 2);
        assert.ok(
          result.stderr.includes(`would run the hook ${operator.path(file)}`),
          result.stderr,
        );
      }

      await assertSwitchedOff("workspace/.codex/hooks.json");
      operator.write("home/hooks.json", hook("own"));
      await assertSwitchedOff("home/hooks.json");
      const strict = await turn([]);
      assertStatus(strict, 0);
      assert.match(strict.stderr, /left out hooks.json, notify;/);
      assert.deepEqual(fs.readdirSync(marks), []);
      assertStatus(await turn(trustAll, "--allow-local-programs"), 0);
      await until(() => fs.readdirSync(marks).length === 3);
    });

    it("refuses to leave out a hook that the operator trusts", async () => {
      const operator = operatorOf(sshd, release);
      const hooks = {
        PreToolUse: [{ hooks: [{ type: "command", command: "echo no >&2; exit 2" }] }],
      };
      operator.write("home/hooks.json", JSON.stringify({ hooks }));
      const { data } = await askAppServer(release.codex, operator.options, "hooks/list", {});
      const [{ key, currentHash }] = data[0].hooks;
      const state = `[hooks.state."${key}"]\ntrusted_hash = "${currentHash}"`;
      operator.write("home/config.toml", `${operator.read("home/config.toml")}\n${state}`);
      operator.pin("job", `try { ${shell("true")} } catch (error) { text(String(error)); }`);
      for (const result of [
        await operator.run("job", ...target),
        await operator.startTurn([], target).done,
      ]) {
        assertStatus(result, 2);
        assert.ok(result.stderr.includes(`would run the hook ${key}`), result.stderr);
      }
      const kept = await operator.run("job", ...target, "--allow-local-programs");
      assert.match(kept.stdout, /blocked by PreToolUse hook/);
    });

    it("leaves out stdio MCP servers, a project's too", async () => {
      using provider = await startProvider([say("done")]);
      const operator = operatorOf(sshd, release, provider, {
        mcp_servers: { own: { command: "false", required: true } },
      });
      operator.write(
        "workspace/.codex/config.toml",
        '[mcp_servers.project]\ncommand = "false"\nrequired = true',
      );
      assert.match((await operator.turn([], target)).stderr, /left out mcp_servers.own;/);
      const kept = await operator.startTurn([], [...target, "--allow-local-programs"]).done;
      assert.match(kept.stderr, /`own` requires a local environment.*`project` requires/);
    });

    it("refuses the arguments that would work here", async () => {
      const operator = operatorOf(sshd, release);
      for (const args of [
        ["exec", "--ignore-user-config", "go"],
        ["sandbox", "true"],
        ["-c", 'notify=["true"]'],
        ["-c", 'mcp_servers={ a = { command = "true" } }'],
        ["--enable", "hooks"],
      ]) {
        const result = await operator.start(operator.launchArgv([], args, target)).done;
        assertStatus(result, 2);
        assert.match(result.stderr, /is refused: .*this machine/);
      }
    });

    it("claims no sandbox on a target that has none", async () => {
      await using bare = await new Sshd("/var/tmp").start({ isBusyBox: true });
      const operator = operatorOf(bare, release);
      operator.pin("job", shell("uname -n") + PATCH);
      for (const refused of [
        await operator.run("job", ...target),
        await operator.startTurn([], target).done,
      ]) {
        assertStatus(refused, 3);
        assert.match(refused.stderr, /--sandbox danger-full-access/);
      }
      assert.match((await operator.sealrun("verify", ...target)).stdout, /cannot be enforced/);
      const result = await operator.run("job", ...target, "--sandbox", "danger-full-access");
      assertStatus(result, 0);
      assert.equal(result.stdout, `${HOST_NAME}\n\n`);
      assert.equal(fs.readFileSync(bare.file("new dir/patched"), "utf8"), "hello\n");
    });

    it("cancels on Ctrl-C without breaking a connection through a jump host", async () => {
      await using far = await new Sshd("/var/tmp").start();
      far.write(
        "ssh_config",
        `${far.read("ssh_config")}Host box\nProxyCommand ssh -W %h:%p jump\n`,
      );
      const operator = operatorOf(far, release);
      operator.pin("job", PERSISTENT);
      const { child, done } = operator.start(
        operator.runArgv("job", ...target, "--sandbox", "workspace-write"),
      );
      await until(() => fs.existsSync(far.file("started")), 40_000);
      process.kill(-Number(child.pid), "SIGINT");
      const result = await done;
      assertStatus(result, 1);
      assert.match(result.stderr, /"category":"cancelled"/);
    });

    it("says in the receipt that the target was lost, though no command was running", async () => {
      await using doomed = await new Sshd("/var/tmp").start();
      const operator = operatorOf(doomed, release);
      const keys = makeKeys(operator, "signer");
      operator.pin("job", 'text("up"); await new Promise((done) => setTimeout(done, 40_000));');
      const flags = ["--signing-key", keys.key, "--attestation", operator.path("evidence.jsonl")];
      const { printed, done } = operator.start(operator.runArgv("job", ...target, ...flags));
      await until(() => printed.stdout.includes("up"), 40_000);
      doomed.kill();
      assertStatus(await done, 4);
      const [{ receipt, effects }] = operator.evidence();
      const { predicate } = openReceipt(receipt, keys);
      assert.deepEqual([effects, predicate.effects], ["unknown", "unknown"]);
      assert.equal(predicate.codex.version, release.version);
    });

    for (const command of ["run", "launch"]) {
      it(`${command} fails loudly when a silent connection outlasts the turn`, async () => {
        await using frozen = await new Sshd("/var/tmp").start();
        const job = shell("touch started; sleep 20", { yield_time_ms: 3000 });
        using provider = await startProvider([exec("job", job), say("done")]);
        const operator = operatorOf(frozen, release, provider);
        operator.pin("job", job);
        const { child, done } =
          command === "run"
            ? operator.start(operator.runArgv("job", ...target, "--sandbox", "workspace-write"))
            : operator.startTurn([], target);
        await until(() => fs.existsSync(frozen.file("started")), 40_000);
        await sleep(500);
        frozen.kill("SIGSTOP");
        // This spares the test ssh's own wait for an answer.
        await until(() => !hostUnder(child.pid), 30_000);
        await sleep(500);
        frozen.kill();
        const result = await done;
        assertStatus(result, 4);
        assert.match(result.stderr, /the connection to the target was lost/);
      });

      it(`${command} fails loudly when sshd is killed mid-turn, and runs nothing here`, async () => {
        await using doomed = await new Sshd("/var/tmp").start();
        using provider = await startProvider([exec("job", "job"), say("done")]);
        const operator = operatorOf(doomed, release, provider);
        operator.pin("job", PERSISTENT);
        const flags = [
          "--sandbox",
          "workspace-write",
          "--attestation",
          operator.path("evidence.jsonl"),
        ];
        const { done } =
          command === "run"
            ? operator.start(operator.runArgv("job", ...target, ...flags))
            : operator.startTurn(["job"], target);
        await until(() => fs.existsSync(doomed.file("started")), 40_000);
        doomed.kill();
        const result = await done;
        assertStatus(result, 4);
        assert.match(result.stderr, /the connection to the target was lost/);
        assert.ok(!fs.existsSync(doomed.file("after")));
        assert.deepEqual(
          operator.evidence().map(({ effects }) => effects),
          ["unknown"],
        );
        assertUntouched(operator);
      });
    }
  });
}
