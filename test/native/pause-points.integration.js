import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { addon } from "../../dist/addon/addon.js";
import { CHECKOUT } from "../support/processes.js";
import { buildNativeTests } from "./build.js";

const run = promisify(execFile);

describe("the native code, with pause points", function () {
  this.timeout(180_000); // The first test compiles it.

  it("the walk holds at every pause point, and agrees with its model", async () => {
    const { stdout } = await run(buildNativeTests(), ["0", "1"]);
    assert.match(stdout, /^pause points: .*\nwalk: 10000 paths/);
  });

  it("the addon has none of the pause points", () => {
    const source = fs.readFileSync(join(CHECKOUT, "native/seal/source_file.cc"), "utf8");
    const points = [...source.matchAll(/SEALRUN_PAUSE\("(.+)"\)/g)].map(([, point]) => point);
    const pointsIn = (path) => points.filter((point) => fs.readFileSync(path).includes(point));
    assert.equal(pointsIn(buildNativeTests()).length, 5);
    assert.deepEqual(pointsIn(addon().path), []);
  });
});
