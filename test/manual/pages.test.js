import assert from "node:assert/strict";
import { existsSync, globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT, cli } from "../support/processes.js";

const prose = (path) => readFileSync(path, "utf8").replace(/^```.*?^```/gms, "");

const anchorsOf = (path) =>
  [...prose(path).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

const SOURCE_PATH = /(?<![\w/])(?:src|native)\/[a-z_/-]+\.(?:ts|cc|h)\b/g;
const PAGES = globSync(["*.md", "docs/*.md"], { cwd: CHECKOUT });

describe("the manual", () => {
  it("is listed whole in the README", () => {
    const readme = prose(join(CHECKOUT, "README.md"));
    const isUnlisted = (page) => page.startsWith("docs/") && !readme.includes(`](${page})`);
    assert.deepEqual(PAGES.filter(isUnlisted), []);
  });

  it("names no source file that does not exist", () => {
    const missing = PAGES.flatMap((page) =>
      Array.from(
        prose(join(CHECKOUT, page)).matchAll(/`((?:src|native|scripts|test)\/[a-z_./-]*)`/g),
        ([, path]) => path,
      ).filter((path) => !existsSync(join(CHECKOUT, path))),
    );
    assert.deepEqual(missing, []);
  });

  it("is matched by comments that name no such file", () => {
    const sources = globSync(["src/**/*.ts", "native/**/*.{cc,h}"], { cwd: CHECKOUT });
    const missing = sources.flatMap((source) =>
      (readFileSync(join(CHECKOUT, source), "utf8").match(SOURCE_PATH) ?? []).filter(
        (path) => !existsSync(join(CHECKOUT, path)),
      ),
    );
    assert.deepEqual(missing, []);
  });

  it("lists every command", async () => {
    const [, listed] = (await cli(["--help"])).stdout.split("Commands:");
    const page = prose(join(CHECKOUT, "docs/cli.md"));
    const isMissing = (name) => !new RegExp(`\`${name}[ \`]`).test(page);
    assert.deepEqual(listed.match(/(?<=^ {2})[a-z-]+/gm).filter(isMissing), ["help"]);
  });

  it("gives the job of every folder of the source", () => {
    const page = prose(join(CHECKOUT, "docs/architecture.md"));
    const folders = globSync("src/*/", { cwd: CHECKOUT, exclude: ["src/generated"] });
    assert.ok(folders.length > 0);
    assert.deepEqual(
      folders.filter((folder) => !page.includes(`| \`${folder}/\` |`)),
      [],
    );
  });

  it("has no broken link", () => {
    const broken = PAGES.flatMap((page) =>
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
