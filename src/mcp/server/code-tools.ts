// The MCP tools of `sealrun mcp --code`: `run_code`, and `search_tools` if the tools are many.
import type { CallToolResult } from "@modelcontextprotocol/server";
import type { CodeResult } from "../../code/result.js";
import { CODE_INPUT, CODE_INSTRUCTIONS, reportOf } from "../../code/tool.js";
import type { Supervisor } from "../../runtime/supervisor.js";
import { findIssues, ownSchema } from "../../schema/tool-schema.js";
import { UserSession } from "../../session/session.js";
import { toolKey } from "../../tools/key.js";
import { describeTools, type ToolCallReport, type Tools } from "../../tools/tools.js";
import { toBlock } from "./programs.js";
import { DECLARATIONS_BUDGET, indexTools } from "./tool-search.js";
import { sendable, type ServedTool } from "./tool-server.js";

export const CODE_TOOL_NAMES = ["run_code", "search_tools"];

const SEARCH_INPUT = {
  type: "object" as const,
  properties: { query: { type: "string" as const, description: "Keywords, or exact tool names" } },
  required: ["query"],
  additionalProperties: false,
};

const checked = (schema: object) =>
  ownSchema(schema, (input, rules) => findIssues(schema, input, rules));

const textBlock = (text: string) => ({ type: "text", text }) as const;

function toToolResult(result: CodeResult, failedCalls: Map<string, number>): CallToolResult {
  const report = {
    ...reportOf({ ...result, output: [] }),
    ...(failedCalls.size > 0 && { callsWithIsError: Object.fromEntries(failedCalls) }),
  };
  const content = [...result.output.map(toBlock), textBlock(JSON.stringify(report))];
  const isError = result.category !== "completed";
  return sendable({ content, isError }, `The code ran and ended as ${result.category}`);
}

export function codeTools(supervisor: Supervisor, tools: Tools): ServedTool[] {
  const declarations = describeTools(tools);
  const isSearched = declarations.length > DECLARATIONS_BUDGET;
  const names = Object.keys(tools).map(toolKey).join(", ");
  const listing = isSearched
    ? `Before you call a tool, get its declaration from search_tools. The tools are: ${names}`
    : declarations;
  const runCode: ServedTool = {
    name: "run_code",
    description: `${CODE_INSTRUCTIONS}\n\n${listing}`,
    inputSchema: checked(CODE_INPUT),
    async call(input, options) {
      // An MCP tool's failure does not throw, so code that ignores it would seem to have worked.
      const failedCalls = new Map<string, number>();
      function onToolCall({ name, result }: ToolCallReport): void {
        if (Object(result).isError !== true) return;
        failedCalls.set(name, (failedCalls.get(name) ?? 0) + 1);
      }
      await using session = new UserSession(supervisor.openSession("raw", {}), tools);
      const result = await session.runCode(Object(input).code, { ...options, onToolCall });
      return toToolResult(result, failedCalls);
    },
  };
  if (!isSearched) return [runCode];
  const search = indexTools(tools);
  const searchTools: ServedTool = {
    name: "search_tools",
    description: "Gives the TypeScript declarations of the tools that run_code's code can call.",
    inputSchema: checked(SEARCH_INPUT),
    annotations: { readOnlyHint: true },
    call: async (input) => ({ content: [textBlock(search(Object(input).query))] }),
  };
  return [runCode, searchTools];
}
