// Codex's side of the exec-server protocol, for our server and the stock one.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import { CLI, until } from "../processes.js";

export const base64 = (data) => Buffer.from(data).toString("base64");

const special = (kind, access, subpath) => ({
  path: { type: "special", value: { kind, subpath } },
  access,
  ...(subpath && { missing_path_behavior: "skip" }),
});

export class ExecClient {
  /** Every notification. */
  events = [];
  stderr = "";
  #answers = new Map();
  #lastId = 0;

  static ours(sshd, cwd, env) {
    const args = [CLI, "exec-server", "--target", sshd.url];
    return new ExecClient(process.execPath, args, cwd, { PATH: sshd.searchPath, ...env });
  }

  constructor(command, args, cwd, env) {
    this.cwd = cwd;
    this.child = spawn(command, args, { cwd, env });
    this.closed = once(this.child, "exit").then(([status]) => status);
    this.child.stdin.on("error", () => {});
    this.child.stderr.on("data", (chunk) => (this.stderr += chunk));
    createInterface(this.child.stdout).on("line", (line) => {
      const message = JSON.parse(line);
      if (message.method) this.events.push({ method: message.method, ...message.params });
      else this.#answers.get(message.id)?.(message);
    });
  }

  async greet() {
    await this.call("initialize", { clientName: "test", resumeSessionId: null });
    this.child.stdin.write('{"method":"initialized","params":{}}\n');
    return this;
  }

  uri(name = ".") {
    return pathToFileURL(resolve(this.cwd, name)).href;
  }

  /** Codex's description of `read-only` or `workspace-write`. */
  sandbox(mode, network = "restricted") {
    const writable = [
      special("project_roots", "write"),
      ...[".git", ".agents", ".codex"].map((name) => special("project_roots", "read", name)),
    ];
    const entries = [special("root", "read"), ...(mode === "read-only" ? [] : writable)];
    return {
      permissions: { type: "managed", network, file_system: { type: "restricted", entries } },
      cwd: this.uri(),
      workspaceRoots: [this.uri()],
      useLegacyLandlock: false,
      windowsSandboxLevel: "disabled",
      windowsSandboxPrivateDesktop: true,
    };
  }

  answerTo(id, line) {
    this.child.stdin.write(`${line}\n`);
    const answer = new Promise((done) => this.#answers.set(id, done));
    return Promise.race([answer, this.closed.then(() => ({ error: { message: this.stderr } }))]);
  }

  /** Resolves to `{ result }` or `{ error }`. */
  request(method, params) {
    const id = ++this.#lastId;
    return this.answerTo(id, JSON.stringify({ id, method, params }));
  }

  async call(method, params) {
    const { result, error } = await this.request(method, params);
    assert.equal(error, undefined, `${method}: ${error?.message}`);
    return result;
  }

  startParams(script, params) {
    return {
      processId: crypto.randomUUID(),
      argv: ["/bin/sh", "-c", script],
      cwd: this.uri(),
      env: { PATH: "/usr/bin:/bin" },
      tty: false,
      ...params,
    };
  }

  async start(script, params) {
    const { processId } = await this.call("process/start", this.startParams(script, params));
    const events = () => this.events.filter((event) => event.processId === processId);
    const bytes = (stream) =>
      Buffer.concat(
        events()
          .filter((event) => event.stream === stream)
          .map(({ chunk }) => Buffer.from(chunk, "base64")),
      );
    const next = (name) =>
      until(() => events().find(({ method }) => method === `process/${name}`), 40_000);
    const call = (name, more) => this.call(`process/${name}`, { processId, ...more });
    return {
      call,
      bytes,
      next,
      write: (data, writeId = crypto.randomUUID()) =>
        call("write", { chunk: base64(data), writeId }),
      prints: (pattern) => until(() => pattern.exec(`${bytes("stdout")}${bytes("pty")}`)),
      async ending() {
        await next("closed");
        assert.deepEqual(
          events()
            .map(({ seq }) => seq)
            .toSorted((a, b) => a - b),
          events().map((_event, index) => index + 1),
        );
        const { exitCode, sandboxDenied } = await next("exited");
        const [stdout, stderr, pty] = ["stdout", "stderr", "pty"].map((name) => `${bytes(name)}`);
        return { exitCode, sandboxDenied, stdout, stderr, pty };
      },
    };
  }

  async run(script, params) {
    return (await this.start(script, params)).ending();
  }

  async [Symbol.asyncDispose]() {
    this.child.stdin.end();
    await this.closed;
  }
}
