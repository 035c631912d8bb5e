import assert from "node:assert/strict";
import { existsSync, globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT } from "./support/processes.js";

const prose = (path) => readFileSync(path, "utf8").replace(/^```.*?^```/gms, "");

const anchorsOf = (path) =>
  [...prose(path).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

describe("the manual", () => {
  it("has no broken link", () => {
    const broken = globSync(["*.md", "docs/*.md"], { cwd: CHECKOUT }).flatMap((page) =>
      [...prose(join(CHECKOUT, page)).matchAll(/\]\(([^:#)]*)(?:#([^)]*))?\)/g)].flatMap(
        ([link, file, anchor]) => {
          const path = file ? join(CHECKOUT, page, "..", file) : join(CHECKOUT, page);
          const exists = existsSync(path) && (!anchor || anchorsOf(path).includes(anchor));
          return exists ? [] : [`${page}: ${link}`];
        },
      ),
    );
    assert.deepEqual(broken, []);
  });
});
