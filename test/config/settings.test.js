import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { SETTINGS } from "../../dist/config/table.js";
import { CHECKOUT } from "../support/processes.js";

describe("the table of settings", () => {
  it("is all in the manual", () => {
    const read = (name) => readFileSync(join(CHECKOUT, `docs/${name}.md`), "utf8");
    const page = ["settings", "hosting", "service"].map(read).join("");
    const isMissing = (name) => !new RegExp(`[\`.]${name}\``).test(page);
    assert.deepEqual(SETTINGS.map(({ name }) => name).filter(isMissing), []);
  });

  it("gives no two settings one flag", () => {
    const flags = SETTINGS.map(({ flag }) => flag.split(" ")[0]);
    assert.deepEqual(flags, [...new Set(flags)]);
  });
});
