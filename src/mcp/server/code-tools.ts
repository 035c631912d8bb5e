// The MCP tools of `sealrun mcp --code`: `run_code`, and `search_tools` if the tools are many.
import type { CallToolResult } from "@modelcontextprotocol/server";
import { checkedBy, CODE_INPUT, offerTools, SEARCH_INPUT, SEARCH_TOOL } from "../../code/offer.js";
import { forModel, reportOf } from "../../code/report.js";
import type { CodeResult } from "../../code/result.js";
import type { Supervisor } from "../../runtime/supervisor.js";
import { UserSession } from "../../session/session.js";
import { searchTools } from "../../tools/search.js";
import type { Tools } from "../../tools/tools.js";
import { Consent } from "./consent.js";
import { toBlock } from "./programs.js";
import { sendable, type ServedTool } from "./tool-server.js";

export const CODE_TOOL_NAMES = ["run_code", "search_tools"];

export interface CodeToolSettings {
  pinned: string[];
  /** The tools that need no question. */
  trusted: string[];
  maxResultChars: number;
}

const textBlock = (text: string) => ({ type: "text", text }) as const;

function toToolResult(result: CodeResult, unasked: Set<string>, maxChars: number): CallToolResult {
  // An MCP tool's failure does not throw, so code that has seen it can still complete.
  const failed = Object.entries(result.calls).filter(([, { isError }]) => isError);
  const counts = failed.map(([name, { isError }]) => [name, isError]);
  const advice = `This client cannot ask its user, so the server must be started with --trust-tool for ${[...unasked].join(", ")}.`;
  const reportWith = (output: CodeResult["output"]) => ({
    ...reportOf({ ...result, output }),
    ...(failed.length > 0 && { callsWithIsError: Object.fromEntries(counts) }),
    ...(unasked.size > 0 && { advice }),
  });
  // The output has blocks of its own, unless it is so long that it must be cut with the rest.
  const blocks = result.output.map(toBlock);
  const length = blocks.reduce(
    (sum, block) => sum + ("text" in block ? block.text.length + 1 : 0),
    0,
  );
  const isApart = length <= maxChars / 2;
  const { text, media } = isApart
    ? forModel(reportWith([]), maxChars - length, () => true)
    : forModel(reportWith(result.output), maxChars, () => true);
  const content = [...(isApart ? blocks : []), ...media, textBlock(text)];
  const isError = result.category !== "completed";
  return sendable({ content, isError }, `The code ran and ended as ${result.category}`, [
    textBlock(text),
  ]);
}

export function codeTools(supervisor: Supervisor, given: Tools, settings: CodeToolSettings) {
  const { description, search } = offerTools(given, settings.pinned);
  const tools = search ? { ...given, [SEARCH_TOOL]: search } : given;
  const runCode: ServedTool = {
    name: "run_code",
    description,
    inputSchema: checkedBy(CODE_INPUT),
    async call(input, options, ask) {
      const { approve, clock, unasked } = new Consent(ask, settings.trusted);
      const backend = supervisor.openSession("raw", { startTimer: clock.startTimer });
      await using session = new UserSession(backend, tools);
      const result = await session.runCode(Object(input).code, { ...options, approve });
      return toToolResult(result, unasked, settings.maxResultChars);
    },
  };
  const searchTool: ServedTool = {
    name: "search_tools",
    description: "Gives the TypeScript declarations of the tools that run_code's code can call.",
    inputSchema: checkedBy(SEARCH_INPUT),
    annotations: { readOnlyHint: true },
    async call(input) {
      const { declarations } = searchTools(given, Object(input).query, Object(input).limit);
      return { content: [textBlock(declarations)] };
    },
  };
  return search ? [runCode, searchTool] : [runCode];
}
