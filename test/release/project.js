// An empty project outside the checkout, which sees sealrun only as npm installs it.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { CHECKOUT, start } from "../support/processes.js";

/** What `npm run` and with-node add to the environment, which a user's shell would not have. */
const IS_INHERITED = /^(SEALRUN_|npm_(package_|lifecycle_|config_(loglevel|local_prefix)$))/;

export async function succeeds(finished) {
  const { status, stdout, stderr } = await finished;
  assert.equal(status, 0, stdout + stderr);
  return stdout;
}

function directoryOfNode(major) {
  // Without the Node that with-node added, the machine's own is used if it has this major.
  const path = process.env.PATH.split(delimiter).filter((each) => !each.includes(".cache/node-"));
  const env = { ...process.env, PATH: path.join(delimiter), SEALRUN_NODE: String(major) };
  const command = ["node", "--print", "path.dirname(process.execPath)"];
  const withNode = join(CHECKOUT, "scripts/with-node");
  return execFileSync(withNode, command, { env, encoding: "utf8" }).trim();
}

export class Project {
  constructor(directory) {
    this.directory = directory;
    fs.cpSync(join(import.meta.dirname, "consumer"), directory, { recursive: true });
    this.write("package.json", '{ "private": true, "type": "module" }');
  }

  useNode(major) {
    const path = process.env.PATH.split(delimiter).filter((each) => !/node_modules/.test(each));
    const kept = Object.entries(process.env).filter(([name]) => !IS_INHERITED.test(name));
    this.env = {
      ...Object.fromEntries(kept),
      PATH: [this.path("node_modules/.bin"), directoryOfNode(major), ...path].join(delimiter),
    };
    return this;
  }

  path(name) {
    return join(this.directory, name);
  }

  write(name, content) {
    fs.mkdirSync(dirname(this.path(name)), { recursive: true, mode: 0o755 });
    fs.writeFileSync(this.path(name), content, { mode: 0o600 });
  }

  start(command, ...args) {
    return start(command, args, { cwd: this.directory, env: this.env });
  }

  run(command, ...args) {
    return this.start(command, ...args).done;
  }

  /** The npm that runs these tests, on this project's Node. */
  npm(...args) {
    const quick = ["--prefer-offline", "--no-audit", "--no-fund"];
    return this.run("node", process.env.npm_execpath, ...quick, ...args);
  }

  /** Lends one of the checkout's packages, which is quicker than installing it. */
  link(name) {
    fs.mkdirSync(dirname(this.path(`node_modules/${name}`)), { recursive: true });
    fs.symlinkSync(join(CHECKOUT, "node_modules", name), this.path(`node_modules/${name}`));
  }

  typeCheck(...args) {
    const options = "--noEmit --strict --module nodenext --target esnext --lib esnext".split(" ");
    return succeeds(this.run(join(CHECKOUT, "node_modules/.bin/tsc"), ...options, ...args));
  }

  addons() {
    return fs.globSync("**/*.node", { cwd: this.path("node_modules/sealrun") }).toSorted();
  }
}
