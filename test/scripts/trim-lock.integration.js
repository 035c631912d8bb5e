// See scripts/trim-lock.js.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { minVersion, satisfies } from "semver";
import { CHECKOUT } from "../support/processes.js";

const read = (...path) => JSON.parse(fs.readFileSync(join(CHECKOUT, ...path), "utf8"));
const excludes = (version, { engines }) => !satisfies(version, engines?.node ?? "*");

describe("the locked packages", () => {
  const { packages } = read("package-lock.json");
  const paths = Object.keys(packages).filter((path) => path !== "");

  it("give npm nothing to warn of on the oldest Node that may install a checkout", () => {
    const oldest = minVersion(read("package.json").devEngines.runtime.version);
    const noisy = paths.filter((path) => excludes(oldest, packages[path]));
    assert.deepEqual(noisy, [], 'run "scripts/with-node node scripts/trim-lock.js"');
  });

  it("support the Node that runs them", () => {
    const installed = paths.filter((path) => fs.existsSync(join(CHECKOUT, path)));
    assert.ok(installed.includes("node_modules/isolated-vm"));
    const unfit = installed.filter((path) => excludes(process.version, read(path, "package.json")));
    assert.deepEqual(unfit, []);
  });
});
