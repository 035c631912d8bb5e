// What a model is told of a tool that runs its code. Past a size, that no longer grows with the tools.
import { nearestNames } from "../plumbing/nearest.js";
import { findIssues, ownSchema } from "../schema/tool-schema.js";
import { toolKey } from "../tools/key.js";
import { DECLARATIONS_BUDGET, MOST_MATCHES, searchTools } from "../tools/search.js";
import { describeTools, listTools, type ToolDefinition, type Tools } from "../tools/tools.js";
import { describeGroups } from "./groups.js";

const CODE_INSTRUCTIONS = `Runs JavaScript or TypeScript in a sandbox, and gives you what it returns and logs.
Write the body of an async function: call tools with \`await tools.NAME(input)\`, and \`return\` a JSON value. Combine calls and filter their results in the code, so that you return only what you need.
There is no import, require, fetch or file system, and nothing is kept between runs. If the code fails, the calls that it had already made are not undone.`;

const HOW_TO_SEARCH = `There are too many tools to declare here. Before you call one, get its declaration: run \`return await tools.tool_search({ query: "what you want to do" })\`. That gives \`{ names, declarations }\` for the best five matches, or for \`limit\` of them. A query may also be exact names. These are the groups of tools:`;

export const SEARCH_TOOL = "tool_search";

export const CODE_INPUT = {
  type: "object" as const,
  properties: { code: { type: "string" as const, description: "The code to run" } },
  required: ["code"],
  additionalProperties: false,
};

export const SEARCH_INPUT = {
  type: "object" as const,
  properties: {
    query: { type: "string", description: "What you want to do, or exact tool names" },
    limit: { type: "integer", minimum: 1, maximum: MOST_MATCHES, description: "5 by default" },
  },
  required: ["query"],
  additionalProperties: false,
};

export const checkedBy = (schema: object) =>
  ownSchema(schema, (input, rules) => findIssues(schema, input, rules));

/** Each declaration is longer than its name and description, so most large sets need not be declared. */
function declarationsWithinBudget(tools: Tools): string | undefined {
  let least = 0;
  for (const { name, description } of listTools(tools).keys()) {
    least += name.length + description.trim().length;
  }
  const declarations = least <= DECLARATIONS_BUDGET ? describeTools(tools) : undefined;
  return declarations && declarations.length <= DECLARATIONS_BUDGET ? declarations : undefined;
}

/** Throws unless each name is a tool's, as it is given or as the code calls it. */
export function pickTools(tools: Tools, names: readonly string[], subject: string): Tools {
  const byKey = new Map(Object.entries(tools).map((entry) => [toolKey(entry[0]), entry]));
  return Object.fromEntries(
    names.map((name) => {
      const entry = byKey.get(toolKey(name));
      if (entry) return entry;
      const advice = nearestNames(name, [...byKey.keys()]);
      throw new TypeError(`the ${subject} tool ${JSON.stringify(name)} does not exist. ${advice}`);
    }),
  );
}

/** If there is a `search`, the code must have it as `tool_search`. The `pinned` tools are always declared. */
export function offerTools(
  tools: Tools,
  pinned: readonly string[] = [],
): { description: string; search?: ToolDefinition } {
  const kept = pickTools(tools, pinned, "pinned");
  const declarations = declarationsWithinBudget(tools);
  if (declarations) return { description: `${CODE_INSTRUCTIONS}\n\n${declarations}` };
  if (Object.keys(tools).some((name) => toolKey(name) === SEARCH_TOOL)) {
    throw new TypeError(`with this many tools, none may be named ${SEARCH_TOOL}`);
  }
  const parts = [CODE_INSTRUCTIONS, `${HOW_TO_SEARCH}\n${describeGroups(Object.keys(tools))}`];
  if (pinned.length > 0) parts.push(`These need no search:\n${describeTools(kept)}`);
  const search = {
    description: "Gives the names and TypeScript declarations of the tools that fit a query.",
    inputSchema: checkedBy(SEARCH_INPUT),
    annotations: { readOnlyHint: true },
    idempotent: true,
    run: (input: unknown) => searchTools(tools, Object(input).query, Object(input).limit),
  };
  return { description: parts.join("\n\n"), search };
}
