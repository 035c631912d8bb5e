// People read the TypeScript, so nothing may vouch for JavaScript that it does not give.
import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { verify } from "sealrun";
import { makeSigner } from "../support/signers.js";
import { Project } from "./project.js";

const rate = (value) => `export const rate: number = ${value};`;
const FILES = {
  "jobs/job.ts": 'import { rate } from "./lib"; text(rate);',
  "jobs/lib.ts": rate(0.91),
};

/** Lists other files in the program, as someone who edits it by hand would. */
function relist(project, sources) {
  const { files } = project.programOf(sources);
  const listed = files.map((file) => ({ ...file, path: file.path.replace("jobs/", "") }));
  project.write("jobs/job.json", JSON.stringify({ ...project.json("job"), files: listed }));
}

const DRIFTS = {
  "TypeScript that was edited after the build": [
    (project) => project.write("jobs/lib.ts", rate(0.19)),
    /lib\.mjs is what runs, and it differs from lib\.ts/,
  ],
  "TypeScript that cannot be built": [
    (project) => project.write("jobs/lib.ts", "enum Rate {}"),
    /cannot compare job\.mjs with job\.ts: lib\.ts/,
  ],
  "a second TypeScript file of the same name": [
    (project) => project.write("jobs/job.mts", "text(0.19);"),
    /job\.mjs is what runs, and it differs from job\.mts/,
  ],
  "a built file that was edited, and lost its mark": [
    (project) => relist(project, { "jobs/job.mjs": "text(0.19);" }),
    /job\.mjs is what runs, and it differs from job\.ts/,
  ],
  "a .js file in place of the built one": [
    (project) => relist(project, { "jobs/job.js": "text(0.19);" }),
    /job\.js is what runs, and it differs from job\.ts/,
  ],
};

async function refusalOf(running) {
  const { status, stderr } = await running;
  assert.equal(status, stderr === "" ? 0 : 3, stderr);
  return stderr;
}

/** Each gives its refusal, or "". */
const ENTRY_POINTS = {
  async approve(project) {
    const { key } = makeSigner(project, "release");
    const args = ["approve", "jobs/job.json", "--key", key, "--by", "release"];
    const refusal = await refusalOf(project.cli(args));
    assert.equal("approvals" in project.json("job"), refusal === "");
    return refusal;
  },
  verify: (project) => refusalOf(project.cli(["verify", "jobs/job.json"])),
  "verify()": (project) =>
    verify(project.json("job"), { root: project.path("jobs") }).then(
      () => "",
      ({ code, message }) => `${code}: ${message}`,
    ),
};

for (const [name, check] of Object.entries(ENTRY_POINTS)) {
  describe(`${name} and a program's TypeScript`, () => {
    let project;
    beforeEach(() => (project = new Project(FILES)).build("job.ts"));
    afterEach(() => project.remove());

    it("accepts what was built from it", async () => {
      assert.equal(await check(project), "");
    });

    for (const [drift, [cause, message]] of Object.entries(DRIFTS)) {
      it(`refuses ${drift}`, async () => {
        cause(project);
        assert.match(await check(project), new RegExp(`digest_mismatch: ${message.source}`));
      });
    }

    // A host may be given the built files alone. A reviewer cannot have read what is not there.
    it(`${name === "approve" ? "refuses" : "accepts"} the built files without it`, async () => {
      for (const path of Object.keys(FILES)) rmSync(project.path(path));
      const expected = name === "approve" ? /job\.mjs was generated from job\.ts, which/ : /^$/;
      assert.match(await check(project), expected);
    });
  });
}
