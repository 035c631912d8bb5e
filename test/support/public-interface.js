// What a built checkout offers to its users, found by using it. The same code records a release and
// examines today's build, so the two can be compared.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { node, start, until } from "./processes.js";

const captured = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);
const sorted = (names) => [...new Set(names)].toSorted((a, b) => (a < b ? -1 : 1));

function membersOf(object) {
  if (object === null || object === Object.prototype) return [];
  const own = Reflect.ownKeys(object).filter((key) => key !== "constructor");
  const names = own.map((key) =>
    key === Symbol.asyncDispose ? "[Symbol.asyncDispose]" : String(key),
  );
  return sorted([...names, ...membersOf(Object.getPrototypeOf(object))]);
}

/** The names that a declaration file exports, or declares as globals of a cell. */
function declaredIn(text) {
  const lists = captured(text, /^export (?:type )?\{([^}]*)\}/gm);
  const prefix = text.includes("declare global") ? "  " : "export (?:declare )?";
  const declaration = RegExp(`^${prefix}(?:interface|type|function|class|const) (\\w+)`, "gm");
  return sorted([...captured(lists.join(), /(\w+)\s*(?:,|$)/g), ...captured(text, declaration)]);
}

/** Such as "--json", "--root VALUE", and "--sandbox read-only" for each choice. */
function flagsIn(help) {
  const entries = help.split(/\n(?= {2}-|\S)/).filter((entry) => entry.startsWith("  -"));
  return entries.flatMap((entry) => {
    const [, short, long, value] = /^ {2}(?:(-\w), )?(--[\w-]+)( <)?/.exec(entry);
    const choices = captured(/\(choices:([^)]*)/.exec(entry)?.[1] ?? "", /"([^"]+)"/g);
    const flag = value ? `${long} VALUE` : long;
    return [flag, ...(short ? [short] : []), ...choices.map((choice) => `${long} ${choice}`)];
  });
}

export class PublicInterface {
  #checkout;
  #manifest;

  constructor(checkout) {
    this.#checkout = checkout;
    this.#manifest = JSON.parse(readFileSync(join(checkout, "package.json"), "utf8"));
  }

  #import(entry) {
    return import(pathToFileURL(join(this.#checkout, this.#manifest.exports[entry])).href);
  }

  #bin(name = "sealrun") {
    return join(this.#checkout, this.#manifest.bin[name]);
  }

  library() {
    return this.#import(".");
  }

  cli(args, options) {
    return node([this.#bin(), ...args], options);
  }

  async exports() {
    const found = {};
    for (const [entry, file] of Object.entries(this.#manifest.exports)) {
      const types = readFileSync(join(this.#checkout, file.replace(/\.js$/, ".d.ts")), "utf8");
      found[entry] = {
        values: Object.keys(await this.#import(entry)),
        declared: declaredIn(types),
      };
    }
    return found;
  }

  async members(scratch) {
    const reference = scratch.program("members.mjs", "text(1)");
    const args = [this.#bin(), "host", "--root", scratch.root];
    const { connect } = await this.#import("./client");
    await using host = await connect({ command: process.execPath, args, protocol: "framed" });
    await using runtime = (await this.#import(".")).createRuntime({ root: scratch.root });
    await using tanstack = (await this.#import("./tanstack")).createSealrunDriver();
    await using mastra = (await this.#import("./mastra")).createSealrunTransport();
    await using cloudflare = (await this.#import("./cloudflare")).createSealrunExecutor();
    const objects = { runtime, host, tanstack, mastra, cloudflare };
    objects["runtime.counters"] = runtime.counters;
    objects["session.store"] = runtime.openSession().store;
    for (const [name, owner] of Object.entries({ runtime, host })) {
      objects[`${name}.openSession()`] = owner.openSession();
      objects[`${name}.openRawSession()`] = owner.openRawSession();
      objects[`${name}.run()`] = await owner.run(reference);
      objects[`${name}.runRaw()`] = await owner.runRaw("throw 1");
    }
    return Object.fromEntries(
      Object.entries(objects).map(([name, each]) => [name, membersOf(each)]),
    );
  }

  async flags() {
    const found = {};
    const visit = async (bin, ...path) => {
      const { status, stdout, stderr } = await node([this.#bin(bin), ...path, "--help"]);
      assert.equal(status, 0, stderr);
      found[[bin, ...path].join(" ")] = sorted(flagsIn(stdout));
      for (const name of captured(stdout.split("\nCommands:")[1] ?? "", /^ {2}([a-z-]+)/gm)) {
        if (name !== "help") await visit(bin, ...path, name);
      }
    };
    for (const bin of Object.keys(this.#manifest.bin)) await visit(bin);
    return found;
  }

  async exitStatuses(scratch) {
    const root = ["--root", scratch.root];
    const status = async (command, input, ...flags) =>
      (await this.cli([command, "-", ...flags], { input })).status;
    const pinned = (source) => JSON.stringify(scratch.program("status.mjs", source));
    const changed = () => pinned("1").replace('"byteCount":1', '"byteCount":2');

    const token = ["--token-file", scratch.write("token", "t".repeat(32), 0o600)];
    const listen = ["host", "--listen", "ws://127.0.0.1:0", ...root, ...token];
    const { child, printed } = start(process.execPath, [this.#bin(), ...listen]);
    using host = child;
    const url = await until(() => /ws:\S+/.exec(printed.stdout)?.[0]);
    const killer = `export const kill = () => new Promise(() => process.kill(${host.pid}, "SIGKILL"));`;
    const remote = ["--host", url, ...token, "--tools", scratch.write("tools.mjs", killer)];
    return {
      "run completes": await status("run", pinned("1"), ...root),
      "run throws": await status("run", pinned("throw 1"), ...root),
      "run has no root": await status("run", pinned("1")),
      "run has an unknown flag": await status("run", "", "--no-such-flag"),
      "run is refused": await status("run", changed(), ...root),
      "run loses its host": await status("run", pinned("await tools.kill()"), ...remote),
      "exec throws": await status("exec", "throw 1"),
      "verify refuses": await status("verify", changed(), ...root),
    };
  }
}
