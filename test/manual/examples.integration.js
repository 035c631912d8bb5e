import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT } from "../support/processes.js";
import { Scratch } from "../support/scratch.js";
import { findFault, stepsOf } from "./manual.js";

/** Its commands need Codex, so the interop tests run them. */
const RUN_ELSEWHERE = "docs/walkthrough.md";

describe("the manual's examples", () => {
  let scratch;
  beforeEach(() => (scratch = new Scratch()));
  afterEach(() => scratch.remove());

  for (const page of globSync(["*.md", "docs/*.md"], { cwd: CHECKOUT }).toSorted()) {
    const steps = page === RUN_ELSEWHERE ? [] : stepsOf(readFileSync(join(CHECKOUT, page), "utf8"));
    if (steps.length === 0) continue;
    it(`work in ${page}`, async () => assert.equal(await findFault(steps, scratch), undefined));
  }

  for (const [mistake, markdown, fault] of [
    ["a command that fails", "```sh\ntrue\n```\n```sh\nfalse\ntrue\n```", /line 4 failed/],
    ["another exit status", "```sh\nfalse  # exit status 3\n```", /line 1 failed/],
    ["other output", "```js\nconsole.log(1)\n```\n```text output\n2\n```", /did not print "2"/],
  ]) {
    it(`are not let off ${mistake}`, async () => {
      assert.match(await findFault(stepsOf(markdown), scratch), fault);
    });
  }
});
