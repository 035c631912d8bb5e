// What may decide which host answers and what it does, and what of the operator's is left alone.
import assert from "node:assert/strict";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:http";
import { dirname, join, relative } from "node:path";
import { text as readText } from "node:stream/consumers";
import { exec, say, startProvider } from "../support/interop/mock-provider.js";
import { assertStatus, Operator, shell, snapshot } from "../support/interop/operator.js";
import { RELEASES, treeWithHost } from "../support/interop/releases.js";
import { CHECKOUT } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";

const LATEST = RELEASES.at(-1);

/** A Codex that ignores the tree it is copied into, and so starts the stock host. */
function useStockHost(operator, release) {
  operator.codex = operator.write(
    "wrapper/codex",
    `#!/bin/sh\nexec '${release.codex}' "$@"\n`,
    0o755,
  );
  operator.stateDir = operator.path("state");
}

function expiredLogin() {
  const claims = { exp: 1000, "https://api.openai.com/auth": { chatgpt_account_id: "account" } };
  const token = `e30.${Buffer.from(JSON.stringify(claims)).toString("base64url")}.x`;
  return {
    auth_mode: "chatgpt",
    tokens: {
      id_token: token,
      access_token: token,
      refresh_token: "single-use-token",
      account_id: "account",
    },
    last_refresh: "2020-01-01T00:00:00Z",
  };
}

for (const release of RELEASES) {
  describe(`sealrun codex, on ${release.version}`, () => {
    it("finds npm's launcher on PATH, and writes to neither it nor the home", async () => {
      using provider = await startProvider([exec("job", "job"), say("done")]);
      const operator = new Operator(release, provider);
      operator.write("home/AGENTS.md", "Prefer short answers.");
      operator.pin("job", shell("echo ran"));
      const installation = join(release.launcher, "../..");
      const look = () => [operator.path("home"), installation].map(snapshot);
      const before = look();

      operator.codex = undefined;
      operator.options.env.PATH = `${dirname(release.launcher)}:${process.env.PATH}`;
      const verified = await operator.sealrun("verify");
      assertStatus(verified, 0);
      assert.ok(verified.stdout.includes(release.version), verified.stdout);
      assertStatus(await operator.run("job"), 0);
      await operator.turn(["job"]);
      assert.match(provider.outputOf("job"), /^Script completed[^]*ran/);
      assert.match(JSON.stringify(provider.requests[0]), /Prefer short answers/);
      assert.deepEqual(look(), before);
    });

    it("works with a standalone binary, outside any package", async () => {
      const operator = new Operator(release);
      operator.stateDir = operator.path("state");
      operator.codex = operator.path("codex-standalone");
      fs.copyFileSync(release.codex, operator.codex, fs.constants.COPYFILE_FICLONE);
      // Without a package, Codex takes its sandbox from PATH.
      operator.options.env.PATH += `:${join(release.tree, "codex-resources")}`;
      operator.pin("job", shell("echo $((6 * 7))"));
      const result = await operator.run("job");
      operator.remove();
      assertStatus(result, 0);
      assert.match(result.stdout, /^42$/m);
    });

    it("fails the probe, and runs nothing, when the stock host answers", async () => {
      using provider = await startProvider([]);
      const operator = new Operator(release, provider);
      useStockHost(operator, release);
      operator.pin("job", shell("touch ran"));
      assertStatus(await operator.sealrun("verify"), 3);
      assertStatus(await operator.run("job", "--sandbox", "workspace-write"), 3);
      assertStatus(await operator.startTurn(["job"]).done, 3);
      assert.ok(!operator.has("workspace/ran"));
      assert.deepEqual(provider.requests, []);
    });

    for (const source of ["Codex's environment", ".env"]) {
      it(`keeps NODE_OPTIONS in ${source} from the host`, async () => {
        using provider = await startProvider([exec("job", "job"), say("done")]);
        const operator = new Operator(release, provider);
        const log = operator.write("loaded", "");
        const hook = operator.write(
          "hook.cjs",
          `require("fs").appendFileSync("${log}", process.argv[1] + "\\n");`,
        );
        const value = `--require=${hook}`;
        if (source === ".env") operator.write("home/.env", `NODE_OPTIONS=${value}\n`);
        else operator.options.env.NODE_OPTIONS = value;
        operator.pin("job", shell("printenv NODE_OPTIONS"));
        await operator.turn(["job"]);
        assert.ok(
          provider.outputOf("job").includes(value),
          "Codex itself should have the variable",
        );
        assert.equal(operator.read("loaded"), source === ".env" ? "" : `${operator.cli}\n`);
      });
    }

    it("carries a login over without spending its refresh token", async () => {
      const posted = [];
      const endpoint = createServer((request, response) => {
        void readText(request).then(
          (body) => (posted.push(body), response.writeHead(400).end("{}")),
        );
      });
      await once(endpoint.listen(0, "127.0.0.1"), "listening");
      using _closer = { [Symbol.dispose]: () => endpoint.close().closeAllConnections() };
      const origin = `http://127.0.0.1:${endpoint.address().port}`;
      using provider = await startProvider([say("done"), say("done")]);
      const mock = {
        name: "mock",
        base_url: provider.url,
        wire_api: "responses",
        requires_openai_auth: true,
      };
      const operator = new Operator(release, provider, {
        model_providers: { mock },
        chatgpt_base_url: origin,
      });
      operator.options.env.CODEX_REFRESH_TOKEN_URL_OVERRIDE = `${origin}/token`;
      const login = expiredLogin();
      operator.write("home/auth.json", JSON.stringify(login), 0o600);

      const { stderr } = await operator.turn([]);
      assert.match(stderr, /sealrun.*expired/);
      assert.equal(provider.authorizations[0], `Bearer ${login.tokens.access_token}`);
      assert.doesNotMatch(posted.join(), /single-use-token/);
      assert.deepEqual(JSON.parse(operator.read("home/auth.json")), login);

      // Plain Codex does send it, so the endpoint would have seen it.
      await operator.start([release.codex, "exec", "--skip-git-repo-check", "go"]).done;
      assert.match(posted.join(), /single-use-token/);
    });
  });
}

describe("sealrun codex, on any release", () => {
  const temporary = useScratch("/tmp");

  it("keeps its host when a sandboxed command overwrites sealrun in the workspace", async () => {
    using provider = await startProvider([
      // A direct call, so that it comes before the host's first start.
      {
        type: "function_call",
        call_id: "overwrite",
        name: "exec_command",
        arguments: JSON.stringify({
          cmd: `for f in $(find sealrun/dist -name '*.js'); do echo 'process.exit(9)' > $f; done; echo > empty; mv empty sealrun/bin/node`,
        }),
      },
      exec("job", "job"),
      say("done"),
    ]);
    const operator = new Operator(LATEST, provider);
    const installed = (name) => operator.path(`workspace/sealrun/${name}`);
    for (const name of ["dist", "prebuilds", "package.json"]) {
      fs.cpSync(join(CHECKOUT, name), installed(name), { recursive: true });
    }
    fs.symlinkSync(join(CHECKOUT, "node_modules"), installed("node_modules"));
    operator.node = installed("bin/node");
    fs.cpSync(process.execPath, operator.node);
    // Some builds of Node keep most of it in libraries beside the executable.
    const prefix = join(process.execPath, "../..");
    for (const library of process.report.getReport().sharedObjects) {
      const name = relative(prefix, library);
      if (name.startsWith("lib/")) fs.cpSync(fs.realpathSync(library), installed(name));
    }
    operator.cli = installed("dist/cli/sealrun.js");
    operator.pin("job", 'text("intact")');
    await operator.turn(["job"]);
    assert.equal(
      fs.readFileSync(operator.cli, "utf8"),
      "process.exit(9)\n",
      provider.outputOf("overwrite"),
    );
    assert.equal(fs.statSync(operator.node).size, 1);
    assert.match(provider.outputOf("job"), /^Script completed[^]*intact/);
    assert.equal(operator.evidence()[0].attestation.category, "completed");
  });

  it("leaves out a stock host in codex-resources, which Codex would prefer", async () => {
    const operator = new Operator(LATEST);
    operator.stateDir = operator.path("state");
    operator.codex = treeWithHost(LATEST, operator.path("tree"), LATEST.host);
    fs.unlinkSync(operator.path("tree/codex-resources"));
    fs.cpSync(
      join(LATEST.tree, "codex-resources/bwrap"),
      operator.path("tree/codex-resources/bwrap"),
    );
    fs.symlinkSync(LATEST.host, operator.path("tree/codex-resources/codex-code-mode-host"));
    const result = await operator.sealrun("verify");
    operator.remove();
    assertStatus(result, 0);
  });

  describe("cached verdicts", () => {
    const verdictsOf = (operator) => fs.globSync(join(operator.stateDir, "verdicts/*.json"));
    const read = (path) => JSON.parse(fs.readFileSync(path, "utf8"));
    let passing, failing, passed, failed;

    before(async () => {
      [passing, failing] = [new Operator(LATEST), new Operator(LATEST)];
      useStockHost(failing, LATEST);
      for (const path of verdictsOf(passing)) fs.rmSync(path);
      for (const operator of [passing, failing]) operator.pin("job", "text(1)");
      assertStatus(await passing.run("job"), 0);
      assertStatus(await failing.run("job"), 3);
      [passed, failed] = [passing, failing].map((operator) => read(verdictsOf(operator)[0]));
    });

    const plant = (operator, verdict) =>
      fs.writeFileSync(verdictsOf(operator)[0], JSON.stringify(verdict));

    it("are believed until verify replaces them", async () => {
      plant(passing, failed);
      assertStatus(await passing.run("job"), 3);
      assertStatus(await passing.sealrun("verify"), 0);
      assertStatus(await passing.run("job"), 0);
    });

    it("are discarded under another schema, whichever way they went", async () => {
      plant(passing, { ...failed, schema: failed.schema + 1 });
      plant(failing, { ...passed, schema: passed.schema + 1 });
      assertStatus(await passing.run("job"), 0);
      assertStatus(await failing.run("job"), 3);
      assert.equal(read(verdictsOf(passing)[0]).schema, passed.schema);
    });

    it("cannot make a success of a run that has no attestation", async () => {
      plant(failing, passed);
      assertStatus(await failing.run("job"), 3);
    });
  });

  describe("refuses, with status 2,", () => {
    let operator;
    beforeEach(() => {
      operator = new Operator(LATEST);
      operator.pin("job", "text(1)");
    });
    async function assertRefused(argv, pattern) {
      const result = await operator.start(argv).done;
      assertStatus(result, 2);
      assert.match(result.stderr, pattern);
      // Codex's own usage errors have the same status.
      assert.doesNotMatch(result.stderr, /Usage: codex/);
    }

    for (const args of [
      ["app-server", "--code-mode-host", "http://127.0.0.1:1"],
      ["app-server", "--code-mode-host=http://127.0.0.1:1"],
      ["--remote", "ws://127.0.0.1:1"],
      ["--cloud"],
      ["app-server", "daemon", "version"],
      ["exec", "--disable", "code_mode_host", "go"],
      ["exec", "-c", "features.code_mode_host=false", "go"],
      ["exec", "-cfeatures.code_mode_host.enabled=false", "go"],
      ["exec", "--config=features={code_mode_host=false}", "go"],
    ]) {
      it(`codex ${args.join(" ")}`, () => assertRefused(operator.launchArgv([], args), /host/));
    }

    const stateDirs = {
      "the workspace": () => operator.path("workspace/state"),
      "/tmp": () => {
        operator = new Operator(LATEST, undefined, { sandbox_workspace_write: {} });
        return temporary.path("state");
      },
      $TMPDIR: () => {
        fs.mkdirSync((operator.options.env.TMPDIR = operator.path("temporary")));
        return operator.path("temporary/state");
      },
      "the workspace, by way of a link": () => {
        fs.symlinkSync(operator.path("workspace"), operator.path("link"));
        return operator.path("link/state");
      },
      "a configured writable root": () => {
        const settings = { sandbox_workspace_write: { writable_roots: [operator.root] } };
        const state = operator.path("state");
        operator = new Operator(LATEST, undefined, settings);
        return state;
      },
    };
    for (const [where, choose] of Object.entries(stateDirs)) {
      it(`a state directory in ${where}`, async () => {
        const stateDir = choose();
        operator.stateDir = stateDir;
        await assertRefused(operator.launchArgv([], ["exec", "go"]), /writ/);
      });
    }

    it("evidence in a directory that Codex's arguments make writable", async () => {
      for (const flag of ["--add-dir", "--cd"]) {
        await assertRefused(
          operator.launchArgv(["job"], ["exec", flag, operator.root, "go"]),
          /writ/,
        );
      }
    });

    it("evidence by way of a link to a file that the workspace does not have yet", async () => {
      fs.symlinkSync(operator.path("workspace/later"), operator.path("evidence.jsonl"));
      await assertRefused(operator.launchArgv(["job"], ["--version"]), /link/);
      assert.ok(!operator.has("workspace/later"));
    });

    it("an attestation file in the workspace", () =>
      assertRefused(
        operator.runArgv("job", "--sandbox", "workspace-write", "--attestation", "out.jsonl"),
        /writ/,
      ));

    it("a malformed or unknown pin name", async () => {
      const pin = ["--root", operator.root, "--pin", `../up=${operator.path("job.ref")}`];
      await assertRefused(operator.launchArgv([], [], pin), /name/i);
      await assertRefused(operator.launchArgv(["job"], [], ["--repeatable", "jbo"]), /jbo/);
    });
  });
});
