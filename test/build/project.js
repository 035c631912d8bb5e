// A team's project in a scratch directory: sources in jobs/, and packages in node_modules/.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { CHECKOUT, cli, node } from "../support/processes.js";
import { Scratch } from "../support/scratch.js";

const CELL_FOR_NODE = `data:text/javascript,globalThis.text = (value) =>
  console.log(typeof value === "string" ? value : JSON.stringify(value))`;

export class Project extends Scratch {
  /** `packages` are linked from this checkout. */
  constructor(files, packages = []) {
    super();
    this.write("package.json", '{"type":"module"}');
    for (const [path, text] of Object.entries(files)) this.write(path, text);
    fs.mkdirSync(this.path("node_modules"), { recursive: true });
    for (const name of packages) {
      fs.symlinkSync(join(CHECKOUT, "node_modules", name), this.path(`node_modules/${name}`));
    }
  }

  cli(args, options) {
    return cli([...args, "--root", "jobs"], { cwd: this.root, ...options });
  }

  /** Builds jobs/NAME.EXT into jobs/NAME.json. */
  tryBuild(entry, ...flags) {
    const out = `jobs/${entry.replace(/\.\w+$/, ".json")}`;
    return this.cli(["build", `jobs/${entry}`, "--out", out, ...flags]);
  }

  async build(entry, ...flags) {
    const result = await this.tryBuild(entry, ...flags);
    assert.equal(result.status, 0, result.stderr);
    return result;
  }

  async run(name, ...flags) {
    const { status, stdout, stderr } = await this.cli(["run", `jobs/${name}.json`, ...flags]);
    assert.equal(status, 0, stderr);
    return stdout;
  }

  /** What Node prints for the same sources. */
  async runInNode(entry) {
    const args = ["--import", CELL_FOR_NODE, `jobs/${entry}`];
    const { status, stdout, stderr } = await node(args, { cwd: this.root });
    assert.equal(status, 0, stderr);
    assert.notEqual(stdout, "");
    return stdout;
  }

  json(name) {
    return JSON.parse(this.read(`jobs/${name}.json`));
  }

  /** All that is in jobs/, with each file's text. */
  snapshot() {
    const paths = fs.readdirSync(this.path("jobs"), { recursive: true });
    const isFile = (path) => fs.lstatSync(this.path(`jobs/${path}`)).isFile();
    return Object.fromEntries(
      paths.map((path) => [path, isFile(path) && this.read(`jobs/${path}`)]),
    );
  }

  [Symbol.dispose]() {
    this.remove();
  }
}

/** The files of an installed package. */
export function packageFiles(name, files, manifest = {}) {
  const all = { "package.json": JSON.stringify({ name, version: "1.0.0", ...manifest }), ...files };
  return Object.fromEntries(
    Object.entries(all).map(([path, text]) => [`node_modules/${name}/${path}`, text]),
  );
}
