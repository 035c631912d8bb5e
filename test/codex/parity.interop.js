// One action under plain Codex and under sealrun: project trust, hooks and MCP servers.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { parse, stringify } from "smol-toml";
import { askAppServer } from "../support/interop/codex.js";
import { exec, say, startProvider } from "../support/interop/mock-provider.js";
import { assertStatus, Operator, shell } from "../support/interop/operator.js";
import { RELEASES } from "../support/interop/releases.js";
import { CLI } from "../support/processes.js";

const TURN = ["exec", "--skip-git-repo-check", "go"];
const DENY = "echo not today >&2; exit 2";
const hooksOf = (command) => ({ PreToolUse: [{ hooks: [{ type: "command", command }] }] });

for (const release of RELEASES) {
  describe(`sealrun beside plain Codex ${release.version}`, function () {
    this.timeout(180_000);
    let operator;
    beforeEach(() => (operator = new Operator(release)));

    function configure(edit) {
      const config = parse(operator.read("home/config.toml"), { integersAsBigInt: true });
      edit(config);
      operator.write("home/config.toml", stringify(config));
    }

    async function withModel(input, argv) {
      using provider = await startProvider([exec("call", input), say("done")]);
      configure((config) => (config.model_providers.mock.base_url = provider.url));
      const before = operator.read("home/config.toml");
      const result = await operator.start(argv).done;
      // Plain Codex may have trusted the project by itself.
      operator.write("home/config.toml", before);
      return {
        ...result,
        told: provider.outputOf("call"),
        asked: JSON.stringify(provider.requests),
      };
    }

    const ways = {
      plain: (source, args = []) => withModel(source, [release.codex, ...TURN, ...args]),
      launch(source, args = []) {
        operator.pin("job", source);
        return withModel("job", operator.launchArgv(["job"], [...TURN, ...args]));
      },
      async run(source) {
        operator.pin("job", source);
        const result = await operator.run("job", "--sandbox", "workspace-write");
        return { ...result, told: result.stdout };
      },
    };

    /** The files that a program, and whatever Codex starts, leave in `marks` and the workspace. */
    async function marksOf(way, source, args) {
      fs.mkdirSync(operator.path("marks"), { recursive: true });
      const result = await ways[way](source, args);
      assert.match(result.told, /finished/, `${way}: ${result.stderr}`);
      const marks = fs.globSync(["marks/*", "workspace/*"], { cwd: operator.root }).toSorted();
      for (const mark of marks) fs.rmSync(operator.path(mark));
      return marks;
    }

    const attempt = (cmd) =>
      `try { ${shell(cmd)} } catch (error) { text(error); } text("finished");`;

    async function assertAllLeave(expected, source) {
      for (const way of Object.keys(ways)) {
        assert.deepEqual({ [way]: await marksOf(way, source) }, { [way]: expected });
      }
    }

    describe("in a project with settings of its own", () => {
      let source;
      beforeEach(() => {
        const marks = operator.path("marks");
        const config = {
          sandbox_workspace_write: { writable_roots: [marks] },
          mcp_servers: { x: { command: "touch", args: [`${marks}/server`], required: false } },
        };
        operator.write("workspace/.codex/config.toml", stringify(config));
        source = attempt(`touch inside ${marks}/outside`);
      });
      const EVERYTHING = ["marks/outside", "marks/server", "workspace/inside"];

      it("applies them if the operator trusts it", () => assertAllLeave(EVERYTHING, source));

      it("ignores them otherwise, and says so", async () => {
        configure((config) => delete config.projects);
        // The older release trusts any project that it may write to.
        const plain = { "0.148.0": EVERYTHING, "0.177.4": ["workspace/inside"] }[release.version];
        assert.deepEqual(await marksOf("plain", source), plain);
        assert.deepEqual(await marksOf("run", source), ["workspace/inside"]);
        assert.deepEqual(await marksOf("launch", source), ["workspace/inside"]);
        const job = operator.write("job.js", source);
        const result = await operator.sealrun("exec", job, "--sandbox", "danger-full-access");
        assertStatus(result, 0);
        assert.match(result.stderr, /ignored \S+workspace\/\.codex, since/);
        assert.equal(operator.has("marks/server"), false);
      });

      if (release.version === "0.177.4") {
        it("still gives the model AGENTS.md, as plain Codex does", async () => {
          configure((config) => delete config.projects);
          const args = ["--sandbox", "workspace-write"];
          for (const way of ["plain", "launch"]) {
            operator.write("workspace/AGENTS.md", "Mind the gap.");
            assert.match((await ways[way](source, args)).asked, /Mind the gap/, way);
            assert.deepEqual(
              await marksOf(way, source, args),
              ["workspace/AGENTS.md", "workspace/inside"],
              way,
            );
          }
        });
      }

      it("keeps the read-only default of a project that nobody has marked", async () => {
        configure((config) => delete config.projects && delete config.sandbox_mode);
        assert.deepEqual(await marksOf("plain", source), []);
        assert.deepEqual(await marksOf("launch", source), []);
      });

      it("takes the word of the profile in use", async () => {
        configure((config) => {
          operator.write("home/work.config.toml", stringify({ projects: config.projects }));
          delete config.projects;
        });
        assert.deepEqual(await marksOf("plain", source, ["-p", "work"]), EVERYTHING);
        assert.deepEqual(await marksOf("launch", source, ["-p", "work"]), EVERYTHING);
      });
    });

    describe("with a hook that denies commands", () => {
      const source = attempt("touch ran");
      const writeHooks = (path, command = DENY) =>
        operator.write(path, JSON.stringify({ hooks: hooksOf(command) }));

      /** What the TUI would record, under the keys that plain Codex gives. */
      async function stateOfTrust() {
        const { data } = await askAppServer(release.codex, operator.options, "hooks/list", {});
        assert.equal(data[0].hooks.length, 1, JSON.stringify(data));
        const [{ key, currentHash }] = data[0].hooks;
        return { [key]: { trusted_hash: currentHash } };
      }

      async function trustHooks() {
        const state = await stateOfTrust();
        configure((config) => (config.hooks = { ...config.hooks, state }));
      }

      const places = {
        "hooks.json": () => writeHooks("home/hooks.json"),
        "config.toml, in a home that is reached through a link"() {
          configure((config) => (config.hooks = hooksOf(DENY)));
          fs.symlinkSync(operator.path("home"), operator.path("link"));
          operator.options.env.CODEX_HOME = operator.path("link");
        },
        "the project": () => writeHooks("workspace/.codex/hooks.json"),
      };
      for (const [place, install] of Object.entries(places)) {
        it(`obeys a trusted one in ${place}`, async () => {
          install();
          await trustHooks();
          await assertAllLeave([], source);
        });
      }

      function installPlugin() {
        const plugin = "home/plugins/cache/market/guard/local";
        operator.write(`${plugin}/.codex-plugin/plugin.json`, '{ "name": "guard" }');
        writeHooks(`${plugin}/hooks/hooks.json`);
        configure((config) => {
          config.features.plugins = true;
          config.plugins = { "guard@market": { enabled: true } };
        });
      }

      it("starts a trusted one in a plugin", async () => {
        installPlugin();
        await trustHooks();
        // The newer release starts the hook, then fails it for a plugin that was placed by hand.
        const [marks, said] = {
          "0.148.0": [[], /blocked by PreToolUse hook/],
          "0.177.4": [["workspace/ran"], /preToolUse hook failed.*plugin contents changed/],
        }[release.version];
        assert.deepEqual(await marksOf("plain", source), marks);
        const { told, stderr } = await ways.run(source);
        assert.match(told + stderr, said);
        assert.equal(operator.has("workspace/ran"), marks.length > 0);
      });

      async function assertSkipped(way, args, named) {
        const { stderr } = await ways[way](source, args);
        assert.match(stderr, named, way);
        fs.rmSync(operator.path("workspace/ran"));
      }

      it("skips one that is untrusted or has changed since it was trusted, and names it", async () => {
        const named = (state) =>
          new RegExp(
            `skips the hook ${operator.path("home/hooks.json")}:pre_tool_use:0:0.*${state}`,
          );
        writeHooks("home/hooks.json", "true");
        for (const way of ["run", "launch"]) await assertSkipped(way, [], named("untrusted"));
        await trustHooks();
        writeHooks("home/hooks.json");
        assert.deepEqual(await marksOf("plain", source), ["workspace/ran"]);
        for (const way of ["run", "launch"]) await assertSkipped(way, [], named("modified"));
      });

      it("names an untrusted one of a plugin", async () => {
        installPlugin();
        await assertSkipped("launch", [], /skips the hook guard@market.*untrusted/);
      });

      describe("that only Codex's arguments bring into force", () => {
        const PROFILE = ["--profile", "work"];
        /** Each is given the state that trusts the hook of hooks.json, and returns the arguments. */
        const means = {
          "a profile that trusts it"(state) {
            operator.write("home/work.config.toml", stringify({ hooks: { state } }));
            return PROFILE;
          },
          "a profile that holds it, after a hook of the main file"(state) {
            const { hooks } = JSON.parse(operator.read("home/hooks.json"));
            fs.rmSync(operator.path("home/hooks.json"));
            const [[key, trust]] = Object.entries(state);
            hooks.state = { [key.replace("hooks.json", "work.config.toml")]: trust };
            operator.write("dotfiles/work.toml", stringify({ hooks, features: { hooks: true } }));
            fs.symlinkSync("../dotfiles/work.toml", operator.path("home/work.config.toml"));
            configure((config) => {
              const off = { [key.replace("hooks.json", "config.toml")]: { enabled: false } };
              config.hooks = { ...hooksOf("true"), state: off };
              config.features.hooks = false;
            });
            return PROFILE;
          },
          "-c"(state) {
            const [[key, { trusted_hash }]] = Object.entries(state);
            return ["-c", `hooks.state={ "${key}" = { trusted_hash = "${trusted_hash}" } }`];
          },
          "--dangerously-bypass-hook-trust": () => ["--dangerously-bypass-hook-trust"],
        };
        for (const [name, arrange] of Object.entries(means)) {
          it(`obeys it: ${name}`, async () => {
            writeHooks("home/hooks.json");
            const args = arrange(await stateOfTrust());
            for (const way of ["plain", "launch"]) {
              const { told, stderr } = await ways[way](source, args);
              assert.match(told, /blocked by PreToolUse hook/, way);
              assert.doesNotMatch(stderr, /skips the hook/);
              assert.equal(operator.has("workspace/ran"), false);
            }
          });

          it(`refuses to start without its script: ${name}`, async () => {
            writeHooks("home/hooks.json", '"$CODEX_HOME/bin/deny.sh"');
            const args = arrange(await stateOfTrust());
            operator.write("home/bin/deny.sh", `#!/bin/sh\n${DENY}`, 0o755);
            assert.deepEqual(await marksOf("plain", source, args), []);
            const refused = await ways.launch(source, args);
            assertStatus(refused, 2);
            assert.match(
              refused.stderr,
              /home\/(hooks.json|work.config.toml):pre_tool_use:0:0.*not copied/,
            );
            assert.equal(operator.has("workspace/ran"), false);
          });
        }

        it("names one that a profile holds and nobody trusts", async () => {
          operator.write("home/work.config.toml", stringify({ hooks: hooksOf(DENY) }));
          assert.deepEqual(await marksOf("plain", source, PROFILE), ["workspace/ran"]);
          await assertSkipped("launch", PROFILE, /work.config.toml:pre_tool_use:0:0.*untrusted/);
        });
      });

      it("refuses to start without a script that the hook needs", async () => {
        operator.write("home/bin/deny.sh", DENY);
        writeHooks("home/hooks.json", 'sh "$CODEX_HOME/bin/deny.sh"');
        await trustHooks();
        assert.deepEqual(await marksOf("plain", source), []);
        for (const way of ["run", "launch"]) {
          const result = await ways[way](source);
          assertStatus(result, 2);
          assert.match(result.stderr, /hooks.json:pre_tool_use:0:0.*bin\/deny.sh is not copied/);
        }
        assert.equal(operator.has("workspace/ran"), false);
      });
    });

    it("keeps a skill switched off", async () => {
      for (const name of ["wanted", "unwanted"]) {
        const text = `---\nname: ${name}\ndescription: the-${name}-skill\n---\n`;
        operator.write(`home/skills/${name}/SKILL.md`, text);
      }
      const path = operator.path("home/skills/unwanted/SKILL.md");
      configure((config) => (config.skills = { config: [{ path, enabled: false }] }));
      for (const codex of [release.codex, operator.launchArgv([], [])]) {
        const { data } = await askAppServer(codex, operator.options, "skills/list", {});
        const own = data[0].skills.filter(({ name }) => name.endsWith("wanted"));
        const states = Object.fromEntries(own.map(({ name, enabled }) => [name, enabled]));
        assert.deepEqual(states, { wanted: true, unwanted: false });
      }
    });

    describe("with an MCP server", () => {
      const source = `text("tools: " + ALL_TOOLS.map(({ name }) => name).filter((name) => name.startsWith("mcp__")));`;

      it("waits for a slow one, as plain Codex does for one that is required", async () => {
        operator.pin("served", "text(1)");
        const programs = { served: { description: "Says 1", reference: "served.ref" } };
        const file = operator.write("sealrun.toml", stringify({ root: ".", programs }));
        const serve = [process.execPath, CLI, "mcp", "--config", file];
        const slow = { command: "sh", args: ["-c", 'sleep 3; exec "$@"', "sh", ...serve] };
        const off = { command: "false", enabled: false };
        configure((config) => (config.mcp_servers = { slow, off }));
        const toolsOf = ({ told, stderr }) => /tools: .*/.exec(told)?.[0] ?? stderr;
        const expected = toolsOf(
          await ways.plain(source, ["-c", "mcp_servers.slow.required=true"]),
        );
        assert.match(expected, /^tools: mcp__slow__served/);
        assert.equal(toolsOf(await ways.run(source)), expected);
        const own = ["-c", "mcp_servers.slow.startup_timeout_sec=40"];
        assert.equal(toolsOf(await ways.launch(source, own)), expected);
      });

      it("refuses and names one that fails, unless it is marked as optional", async () => {
        configure((config) => (config.mcp_servers = { broken: { command: "false" } }));
        const plain = await ways.plain(source, ["-c", "mcp_servers.broken.required=true"]);
        const [run, launch] = [await ways.run(source), await ways.launch(source)];
        assertStatus(run, 3);
        assertStatus(launch, plain.status);
        for (const { told, stderr } of [plain, run, launch]) {
          assert.equal(told, "");
          assert.match(stderr, /MCP servers failed to initialize: broken/);
        }
        configure((config) => (config.mcp_servers.broken.required = false));
        assertStatus(await ways.run(source), 0);
      });
    });
  });
}
