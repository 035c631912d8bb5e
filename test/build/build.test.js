import assert from "node:assert/strict";
import { packageFiles, Project } from "./project.js";

describe("a built program", () => {
  it("prints what Node prints for its TypeScript and its packages", async () => {
    using project = new Project({
      "jobs/job.ts": `import legacy from "legacy"; import { twice } from "./math.ts";
        text([twice(2), legacy.half(4)] satisfies number[]);`,
      "jobs/math.ts": "export const twice = (n: number): number => 2 * n;",
      ...packageFiles("legacy", { "index.js": "exports.half = function (n) { return n / 2 }" }),
    });
    await project.build("job.ts");
    const printed = await Promise.all([project.run("job"), project.runInNode("job.ts")]);
    assert.deepEqual(printed, ["[4,2]\n", "[4,2]\n"]);
  });
});
