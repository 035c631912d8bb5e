// The whole source of the cell that checks a program's input: see src/runtime/input-check.ts.
import { messageOf } from "../contract/errors.js";
import { compileSchema } from "../schema/engine.js";
import type { Schema } from "../schema/keywords.js";
import { describeIssues, issuesOf, type Purpose } from "../schema/verdict.js";

declare function load(key: "purpose"): Purpose;
declare function load(key: string): Schema;
declare function text(line: string): void;

try {
  const verdict = (await compileSchema(load("schema"), load("purpose")))(load("input"));
  text(verdict ? describeIssues(issuesOf(verdict), "input") : "it was not checked");
} catch (error) {
  text(`the schema cannot be used: ${messageOf(error)}`);
}
