// Runs Codex offline, in a home and a workspace of its own.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { start, until } from "../processes.js";

/** Returns the options to spawn Codex with. Nothing of the user's environment but PATH gets in. */
export function codexHome(directory, provider, settings = {}) {
  const [home, cwd] = [join(directory, "home"), join(directory, "workspace")];
  for (const path of [home, cwd]) fs.mkdirSync(path, { recursive: true });
  const config = {
    model: "gpt-5.6-sol",
    model_provider: "mock",
    approval_policy: "never",
    sandbox_mode: "workspace-write",
    // Or a killed sandbox leaves its mount points in /tmp.
    sandbox_workspace_write: { exclude_slash_tmp: true },
    web_search: "disabled",
    check_for_update_on_startup: false,
    suppress_unstable_features_warning: true,
    analytics: { enabled: false },
    feedback: { enabled: false },
    model_providers: {
      mock: {
        name: "mock",
        base_url: provider.url,
        wire_api: "responses",
        request_max_retries: 0,
        stream_max_retries: 0,
      },
    },
    ...settings,
    features: { code_mode_only: true, plugins: false, apps: false, ...settings.features },
  };
  fs.writeFileSync(join(home, "config.toml"), stringify(config));
  return { cwd, env: { PATH: process.env.PATH, HOME: home, CODEX_HOME: home }, timeout: 50_000 };
}

/** Starts one turn. Its status says nothing about the host: look at what the provider was sent. */
export const startTurn = (codex, home) =>
  start(codex, ["exec", "--skip-git-repo-check", "go"], home);

/** Runs one turn through `codex app-server`, to its end. `codex` is a path or a command line. */
export const appServerTurn = (codex, args, home) =>
  withAppServer(codex, args, home, async (request, receive) => {
    const { thread } = await request("thread/start", {});
    await request("turn/start", { threadId: thread.id, input: [{ type: "text", text: "go" }] });
    await receive(({ method }) => method === "turn/completed");
  });

/** The same, with `answer` for the person whom an MCP server asks. It resolves to their questions. */
export const turnWithPerson = (codex, home, answer) =>
  withAppServer(codex, [], home, async (request, receive, send) => {
    const { thread } = await request("thread/start", {});
    await request("turn/start", { threadId: thread.id, input: [{ type: "text", text: "go" }] });
    const asked = new Map();
    for (;;) {
      const { id, method, params } = await receive(
        (each) =>
          each.method === "turn/completed" ||
          (each.method === "mcpServer/elicitation/request" && !asked.has(each.id)),
      );
      if (method === "turn/completed") return [...asked.values()];
      asked.set(id, params.message);
      const result = answer(params);
      if (result) send({ id, result });
      else await request("turn/interrupt", { threadId: thread.id, turnId: params.turnId });
    }
  });

export const askAppServer = (codex, home, method, params) =>
  withAppServer(codex, [], home, (request) => request(method, params));

async function withAppServer(codex, args, home, use) {
  const [command, ...rest] = [codex, "app-server", args].flat();
  const { child, printed, done } = start(command, rest, { ...home, input: null });
  const send = (message) => child.stdin.write(`${JSON.stringify(message)}\n`);
  const receive = (isWanted) =>
    until(() => {
      assert.equal(child.exitCode, null, printed.stderr);
      const lines = printed.stdout.split("\n").slice(0, -1);
      return lines.map((line) => JSON.parse(line)).find(isWanted);
    }, home.timeout);
  async function request(method, params) {
    send({ id: method, method, params });
    const { result, error } = await receive(({ id }) => id === method);
    assert.equal(error, undefined);
    return result;
  }

  try {
    await request("initialize", { clientInfo: { name: "sealrun-test", version: "0" } });
    send({ method: "initialized" });
    return await use(request, receive, send);
  } finally {
    child.stdin.end();
    await done;
  }
}

/** The children of all of a process's threads. */
export function childrenOf(pid) {
  return fs.globSync(`/proc/${pid}/task/*/children`).flatMap((path) => {
    try {
      return fs.readFileSync(path, "utf8").split(" ").filter(Boolean).map(Number);
    } catch {
      return []; // The thread has ended.
    }
  });
}

export const descendantsOf = (pid) =>
  childrenOf(pid).flatMap((child) => [child, ...descendantsOf(child)]);

/** Signals those of the processes whose name matches. The end of one may take others with it. */
export function signalNamed(pids, name, signal) {
  for (const pid of pids) {
    try {
      if (name.test(fs.readFileSync(`/proc/${pid}/comm`, "utf8"))) process.kill(pid, signal);
    } catch (error) {
      if (!["ENOENT", "ESRCH"].includes(error.code)) throw error;
    }
  }
}
