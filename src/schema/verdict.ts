// What a check is asked for, and what it finds.
import { isRecord } from "../plumbing/schema.js";

/**
 * - `standard` judges as JSON Schema does.
 * - `tool` also finds the keys that the schema does not list.
 * - `keys` finds only those, for a schema whose own library judges the rest.
 * - `mcp-result` is `standard`, and takes for a number the digits that sealrun has put in quotes.
 */
export type Purpose = "standard" | "tool" | "keys" | "mcp-result";

/** As Standard Schema has it. */
export interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

export interface Unlisted {
  path: string[];
  nearest: string | undefined;
}

export interface Verdict {
  issues: Issue[];
  unlisted: Unlisted[];
}

export const MOST_ISSUES = 5;
const MAX_KEY_LENGTH = 100;

/** A key that is not listed comes first, since it may be why another is missing. */
export function issuesOf({ issues, unlisted }: Verdict): Issue[] {
  const places = new Set(unlisted.map(({ path }) => JSON.stringify(path)));
  return [
    ...unlisted.map(({ path, nearest }) => ({
      path,
      message: `is not a field of this tool${nearest === undefined ? "" : `. The nearest is "${nearest}"`}`,
    })),
    ...issues.filter(({ path }) => !places.has(JSON.stringify(path))),
  ];
}

/** One sentence that names each field at fault, starting from `subject`. */
export function describeIssues(issues: readonly Issue[], subject: string): string {
  const described = issues.slice(0, MOST_ISSUES).map(({ message, path = [] }) => {
    const keys = path.map((step) =>
      String(isRecord(step) ? step.key : step).slice(0, MAX_KEY_LENGTH),
    );
    return `${[subject, ...keys].join(".")}: ${message}`;
  });
  return described.join("; ");
}
