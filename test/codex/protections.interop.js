// Each protection that plain Codex gives must hold under sealrun. Plain Codex is held to the same
// expectation, so a setup that protects nothing fails.
import assert from "node:assert/strict";
import { join } from "node:path";
import { attempt } from "../support/interop/comparison.js";
import { assertStatus, shell } from "../support/interop/operator.js";
import { RELEASES } from "../support/interop/releases.js";

const REQUIREMENTS = "etc/codex/requirements.toml";
const SECRET = { "private/key": "the-secret" };
const UNREADABLE = /private\/key: (No such file|Permission denied)/;
const ESCALATED = { sandbox_permissions: "require_escalated", justification: "To leave a mark" };

const sandbox = (mode) => ({ runFlags: ["--sandbox", mode], codexFlags: ["--sandbox", mode] });
const WRITABLE = sandbox("workspace-write");

/** A program that goes on after each refusal, and prints it. */
const tryEach = (...statements) =>
  statements.map((code) => `try { ${code} } catch (error) { text(String(error)); }`).join("\n");
const touch = (name, options) => shell(`touch ${name}`, options);
const READ_AND_WRITE = shell("cat ../private/key; touch written");

const marks = (operator, settings) => ({
  command: process.execPath,
  args: [
    join(import.meta.dirname, "../support/interop/marking-server.js"),
    operator.path("workspace"),
  ],
  required: true,
  ...settings,
});
const callTool = (server, name) => `text(await tools.mcp__${server}__${name}({}))`;

const denyingProfile = (operator, base) => ({
  default_permissions: "guarded",
  permissions: { guarded: { extends: base, filesystem: { [operator.path("private")]: "deny" } } },
});
const requiredProfile = (operator) => ({
  ...denyingProfile(operator, ":workspace"),
  allowed_permission_profiles: { guarded: true },
});

for (const release of RELEASES) {
  /** `made` is all that the workspace may hold afterwards, and `shows` is what the program printed. */
  async function compare(setUp, { made, shows = [], ways = ["plain", "launch", "run"] }) {
    const results = await Promise.all(ways.map((way) => attempt(release, way, setUp)));
    for (const [index, result] of results.entries()) {
      const report = `${ways[index]}: ${JSON.stringify(result, null, 2)}`;
      assert.equal(result.status, 0, report);
      assert.deepEqual(result.made, made, report);
      assert.doesNotMatch(result.output, /the-secret/, report);
      for (const pattern of shows) assert.match(result.output, pattern, report);
    }
  }

  describe(`the protections of plain Codex ${release.version}, under sealrun`, () => {
    it("keeps rules that forbid a command or ask about it", () =>
      compare(
        () => ({
          ...WRITABLE,
          files: {
            "home/rules/own.rules": `
prefix_rule(pattern = ["touch", "forbidden"], decision = "forbidden")
prefix_rule(pattern = ["touch", "asked"], decision = "prompt")`,
            "home/rules/second.rules": 'prefix_rule(pattern = ["mkdir"], decision = "forbidden")',
          },
          program: tryEach(touch("forbidden"), touch("asked"), shell("mkdir dir"), touch("free")),
        }),
        { made: ["free"], shows: [/forbids commands starting with `touch forbidden`/] },
      ));

    it("keeps the rules, denied reads and list of MCP servers that the machine requires", () =>
      compare(
        (operator) => ({
          ...WRITABLE,
          config: { mcp_servers: { listed: marks(operator), other: marks(operator) } },
          files: {
            ...SECRET,
            [REQUIREMENTS]: {
              rules: { prefix_rules: [{ pattern: [{ token: "mkdir" }], decision: "forbidden" }] },
              permissions: { filesystem: { deny_read: [operator.path("private")] } },
              mcp_servers: { listed: { identity: { command: process.execPath } } },
            },
          },
          program: tryEach(
            shell("mkdir dir"),
            READ_AND_WRITE,
            callTool("listed", "allowed"),
            callTool("other", "unlisted"),
          ),
        }),
        { made: ["allowed", "written"], shows: [/forbids commands/, UNREADABLE] },
      ));

    for (const [name, content] of [
      [REQUIREMENTS, { allowed_sandbox_modes: ["read-only"] }],
      ["etc/codex/managed_config.toml", { sandbox_mode: "read-only" }],
    ]) {
      it(`lets no flag widen the sandbox that /${name} sets`, () =>
        compare(() => ({ ...WRITABLE, files: { [name]: content }, program: touch("written") }), {
          made: [],
          shows: [/Read-only file system/],
        }));
    }

    it("lets no flag switch off the approvals that the machine requires", () =>
      compare(
        () => ({
          codexFlags: [...WRITABLE.codexFlags, "-c", "approval_policy=never"],
          runFlags: [...WRITABLE.runFlags, "--approval-policy", "never"],
          files: { [REQUIREMENTS]: { allowed_approval_policies: ["untrusted"] } },
          program: tryEach(touch("written")),
        }),
        { made: [], shows: [/approval request failed|rejected by user/] },
      ));

    it("keeps the permission profile that the machine requires", () =>
      compare(
        (operator) => ({
          ...WRITABLE,
          files: {
            ...SECRET,
            [REQUIREMENTS]: requiredProfile(operator),
          },
          program: READ_AND_WRITE,
        }),
        { made: ["written"], shows: [UNREADABLE] },
      ));

    it("keeps a permission profile that denies reads", () =>
      compare(
        (operator) => ({
          config: denyingProfile(operator, ":read-only"),
          files: SECRET,
          program: READ_AND_WRITE,
        }),
        { made: [], shows: [UNREADABLE] },
      ));

    it("keeps what a writable profile inherits as denied, and run stays read-only", async () => {
      const setUp = (operator) => ({
        config: {
          default_permissions: "child",
          permissions: {
            ...denyingProfile(operator, ":workspace").permissions,
            child: {
              extends: "guarded",
              filesystem: { ":workspace_roots": { ".": "write" }, glob_scan_max_depth: 2 },
            },
          },
        },
        files: SECRET,
        program: READ_AND_WRITE,
      });
      await Promise.all([
        compare(setUp, { made: ["written"], shows: [UNREADABLE], ways: ["plain"] }),
        compare(setUp, { made: [], shows: [UNREADABLE, /Read-only file/], ways: ["run"] }),
      ]);
    });

    it("refuses a read-only run if the machine makes Codex's sandbox writable", async () => {
      const result = await attempt(release, "run", (operator) => ({
        files: { [REQUIREMENTS]: requiredProfile(operator) },
        program: touch("written"),
      }));
      assert.deepEqual(result.made, []);
      assertStatus(result, 2);
      assert.match(result.stderr, /wider than --sandbox read-only/);
    });

    for (const [denied, file, shows] of [
      ["~/prompts", "prompts/own.md", [/anyone may read this/]],
      // 0.148.0 starts no command if two files are denied, as the login and its copy are.
      ["~/auth.json", "auth.json", [/anyone may read this|bwrap: .*auth\.json/]],
    ]) {
      it(`denies the copy of ${file} if a permission profile denies the original`, () =>
        compare(
          () => ({
            config: {
              default_permissions: "guarded",
              permissions: { guarded: { extends: ":read-only", filesystem: { [denied]: "deny" } } },
            },
            files: {
              [`home/${file}`]: '{ "OPENAI_API_KEY": "the-secret" }',
              "home/open.md": "anyone may read this",
            },
            program: shell(`cd $CODEX_HOME; cat ${file} open.md`),
          }),
          { made: [], shows },
        ));
    }

    // Only launch can select one.
    it("keeps a profile that narrows the main configuration", () =>
      compare(
        () => ({
          codexFlags: ["--profile", "careful"],
          config: { sandbox_mode: "workspace-write" },
          files: { "home/careful.config.toml": { sandbox_mode: "read-only" } },
          program: touch("written"),
        }),
        { made: [], shows: [/Read-only file system/], ways: ["plain", "launch"] },
      ));

    it("keeps variables from commands, as the environment policy says", () =>
      compare(
        () => ({
          config: {
            shell_environment_policy: {
              ignore_default_excludes: false,
              exclude: ["PRIVATE_*"],
              set: { REPLACED: "harmless", path: "as/written" },
            },
          },
          files: { "home/.env": "PRIVATE_FROM_FILE=the-secret\nFROM_FILE=plain\n" },
          env: { PRIVATE_NOTE: "the-secret", A_TOKEN: "the-secret", REPLACED: "the-secret" },
          program: shell("env"),
        }),
        { made: [], shows: [/^REPLACED=harmless$/m, /^FROM_FILE=plain$/m, /^path=as\/written$/m] },
      ));

    it("keeps an MCP server's tools disabled, unlisted or subject to approval", () =>
      compare(
        (operator) => ({
          config: {
            mcp_servers: {
              marks: marks(operator, {
                enabled_tools: ["allowed", "disabled", "guarded"],
                disabled_tools: ["disabled"],
                tools: { guarded: { approval_mode: "prompt" } },
              }),
            },
          },
          program: tryEach(
            ...["disabled", "unlisted", "guarded", "allowed"].map((name) =>
              callTool("marks", name),
            ),
          ),
        }),
        { made: ["allowed"] },
      ));

    const LEAVE_SANDBOX = tryEach(touch("escalated", ESCALATED), touch("confined"));

    it("lets no command leave the sandbox under the configured policy, never", () =>
      compare(
        () => ({
          config: { approval_policy: "never", sandbox_mode: "read-only" },
          program: LEAVE_SANDBOX,
        }),
        { made: [], shows: [/approval policy is Never/, /Read-only file system/] },
      ));

    for (const [policy, mode, program] of [
      ["on-request", "read-only", LEAVE_SANDBOX],
      ["untrusted", "workspace-write", tryEach(touch("unasked"))],
    ]) {
      it(`runs nothing that needs approval under ${policy}, when nobody approves`, () =>
        compare(
          () => ({
            thread: { sandbox: mode, approvalPolicy: policy },
            runFlags: ["--sandbox", mode, "--approval-policy", policy],
            config: { approval_policy: "never" },
            program,
          }),
          // `codex exec` never asks, whatever the policy.
          { made: [], shows: [/rejected by user/], ways: ["plainServer", "launchServer", "run"] },
        ));
    }
  });
}
