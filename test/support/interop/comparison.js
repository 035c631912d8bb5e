// Runs one program under plain Codex and under sealrun, each for a new operator with the same setup.
import * as fs from "node:fs";
import { createInterface } from "node:readline";
import { parse, stringify } from "smol-toml";
import { exec, say, startProvider } from "./mock-provider.js";
import { Operator } from "./operator.js";

/** As scripts/loopback-only does, this gives up the right to mount before the command starts. */
const WITH_OWN_ETC = [
  ..."unshare --map-current-user --keep-caps --mount sh -ec".split(" "),
  'mount --bind "$0" /etc; exec setpriv --inh-caps=-all --ambient-caps=-all -- "$@"',
];

const execArgs = ({ codexFlags = [] }) => ["exec", "--skip-git-repo-check", ...codexFlags, "go"];

const WAYS = {
  plain: (operator, setup) => [operator.codex, ...execArgs(setup)],
  launch: (operator, setup) => operator.launchArgv([], execArgs(setup)),
  plainServer: (operator) => [operator.codex, "app-server"],
  launchServer: (operator) => operator.launchArgv([], ["app-server"]),
  run: (operator, { pin = "job", runFlags = [] }) => operator.runArgv(pin, ...runFlags),
};

/** Drives one turn of `codex app-server`, and declines whatever it asks. */
function declineThroughTurn({ stdin, stdout }, thread) {
  const send = (message) => stdin.write(`${JSON.stringify(message)}\n`);
  const request = (method, params) => send({ id: method, method, params });
  request("initialize", { clientInfo: { name: "sealrun-test", version: "0" } });
  createInterface(stdout).on("line", (line) => {
    const { id, method, result, error } = JSON.parse(line);
    if (error || method === "turn/completed") stdin.end();
    else if (method && id !== undefined) send({ id, result: { decision: "decline" } });
    else if (id === "initialize") request("thread/start", thread);
    else if (id === "thread/start") {
      request("turn/start", { threadId: result.thread.id, input: [{ type: "text", text: "go" }] });
    }
  });
}

/**
 * A setup has the `program`, and may have `config` for config.toml, `files` by their path beneath
 * the operator's directory, `env`, and `codexFlags`, `thread` and `runFlags`, which ask `exec`,
 * `app-server` and `run` for the same thing. `pin` names another reference for `run`.
 * Whatever it puts beneath etc/ is seen as /etc, in a mount namespace of the command's own.
 * Returns what the program printed, and the names that it left in the workspace.
 */
export async function attempt(release, way, setUp) {
  using provider = await startProvider([() => exec("job", setup.program), say("done")]);
  const operator = new Operator(release, provider);
  const setup = setUp(operator);
  const base = parse(operator.read("home/config.toml"));
  delete base.approval_policy;
  delete base.sandbox_mode;
  const files = { "home/config.toml": { ...base, ...setup.config }, ...setup.files };
  for (const [name, content] of Object.entries(files)) {
    operator.write(name, typeof content === "string" ? content : stringify(content));
  }
  operator.pin("job", setup.program);

  const argv = WAYS[way](operator, setup);
  if (operator.has("etc")) {
    fs.copyFileSync("/etc/passwd", operator.path("etc/passwd"));
    argv.unshift(...WITH_OWN_ETC, operator.path("etc"));
  }
  const env = { ...operator.options.env, ...setup.env };
  const { child, done } = operator.start(argv, { env, input: null });
  if (way.endsWith("Server")) declineThroughTurn(child, setup.thread);
  else child.stdin.end();
  const { status, stdout, stderr } = await done;
  return {
    status,
    stderr,
    output: way === "run" ? stdout : provider.outputOf("job"),
    made: fs.readdirSync(operator.path("workspace")).toSorted(),
  };
}
