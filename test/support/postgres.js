// A PostgreSQL server of the test's own, on loopback, from the programs that Debian installs.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { Pool } from "pg";
import { freePort, start, until } from "./processes.js";
import { Scratch } from "./scratch.js";

export const PASSWORD = "a-password-of-the-database";
/** The server refuses to run as root, so root runs it in a namespace where it is somebody else. */
const AS_USER = process.getuid() === 0 ? ["unshare", "--map-user=65534", "--map-group=65534"] : [];

function startProgram(name, args, options) {
  const [path = name] = fs.globSync(`/usr/lib/postgresql/*/bin/${name}`);
  const [command, ...rest] = [...AS_USER, path, ...args];
  return start(command, rest, { ...options, env: { PATH: process.env.PATH } });
}

export class Postgres {
  #scratch = new Scratch();
  #pools = [];
  #server;

  static async start(settings) {
    const postgres = new Postgres();
    await postgres.#create(settings);
    return postgres;
  }

  async #create(settings = {}) {
    const { root } = this.#scratch;
    this.port = await freePort();
    this.url = `postgres://app@127.0.0.1:${this.port}/postgres`;
    /** For a process that is given `url`. */
    this.env = { ...process.env, PGPASSWORD: PASSWORD };
    const password = `--pwfile=${this.#scratch.write("password", PASSWORD)}`;
    const flags = ["-D", "data", "-U", "app", password, "-A", "md5", "-E", "UTF8", "--no-sync"];
    const { status, stderr } = await startProgram("initdb", flags, { cwd: root }).done;
    assert.equal(status, 0, stderr);
    const all = { port: this.port, unix_socket_directories: "", ...settings };
    const lines = Object.entries(all).map(([name, value]) => `${name} = '${value}'\n`);
    fs.appendFileSync(join(root, "data/postgresql.conf"), lines.join(""));
    await this.restart();
  }

  /** `SIGQUIT` stops it as a crash would, so that it recovers from its log. */
  async stop(signal = "SIGQUIT") {
    this.#server?.child.kill(signal);
    await this.#server?.done;
    this.#server = undefined;
  }

  async restart(signal) {
    await this.stop(signal);
    this.#server = startProgram("postgres", ["-D", "data", "-h", "127.0.0.1"], {
      cwd: this.#scratch.root,
    });
    const { child, printed } = this.#server;
    await until(() => /ready to accept/.test(printed.stderr) || child.exitCode !== null, 60_000);
    assert.equal(child.exitCode, null, printed.stderr);
  }

  pool(options) {
    const address = { host: "127.0.0.1", port: this.port, database: "postgres" };
    const pool = new Pool({ ...address, user: "app", password: PASSWORD, ...options });
    this.#pools.push(pool);
    return pool;
  }

  async query(text, values) {
    this.#pools.own ??= this.pool({ max: 2 }).on("error", () => {});
    return (await this.#pools.own.query(text, values)).rows;
  }

  /** A journal's text, as its file would hold it. The name must need no escape. */
  async textOf(name) {
    const rows = await this.query(
      `SELECT line FROM sealrun_journal_lines JOIN sealrun_journals ON journal = id
        WHERE name = $1 ORDER BY number`,
      [name],
    );
    return rows.map(({ line }) => `${line}\n`).join("");
  }

  /** As if the journal's writer had been silent for long enough. */
  async endLease(name) {
    await this.query("UPDATE sealrun_journals SET held_until = now() WHERE name = $1", [name]);
  }

  async [Symbol.asyncDispose]() {
    for (const pool of this.#pools) pool.on("error", () => {});
    await this.stop();
    await Promise.all(this.#pools.map((pool) => pool.end()));
    this.#scratch.remove();
  }
}

/** A server for the enclosing `describe`. The function gives it. */
export function usePostgres(settings) {
  let postgres;
  before(async () => (postgres = await Postgres.start(settings)));
  after(() => postgres?.[Symbol.asyncDispose]());
  return () => postgres;
}
