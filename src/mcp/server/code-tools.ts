// The MCP tools of `sealrun mcp --code`: `run_code`, and `search_tools` if the tools are many.
import type { CallToolResult } from "@modelcontextprotocol/server";
import { checkedBy, CODE_INPUT, offerTools, SEARCH_INPUT, SEARCH_TOOL } from "../../code/offer.js";
import { forModel, reportOf } from "../../code/report.js";
import type { CodeResult } from "../../code/result.js";
import type { Supervisor } from "../../runtime/supervisor.js";
import { UserSession } from "../../session/session.js";
import { searchTools } from "../../tools/search.js";
import type { CallOutcome } from "../../tools/tally.js";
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

/** Code that has seen such a call can still complete, and leave the model none the wiser. */
function countsOf({ calls }: CodeResult, outcome: CallOutcome) {
  const counted = Object.entries(calls).filter(([, counts]) => counts[outcome]);
  if (counted.length === 0) return undefined;
  return Object.fromEntries(counted.map(([name, counts]) => [name, counts[outcome]]));
}

function toToolResult(result: CodeResult, advice: Set<string>, maxChars: number): CallToolResult {
  const reportWith = (output: CodeResult["output"]) => ({
    ...reportOf({ ...result, output }),
    callsWithIsError: countsOf(result, "isError"),
    callsDeclined: countsOf(result, "declined"),
    ...(advice.size > 0 && { advice: [...advice].join(" ") }),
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
      const { approve, clock, advice } = new Consent(ask, settings.trusted);
      // The code must not compute for as long as a person thinks.
      const limits = { cpuMs: supervisor.settings.limits.timeoutMs };
      const backend = supervisor.openSession("raw", { clock, limits });
      await using session = new UserSession(backend, tools);
      const result = await session.runCode(Object(input).code, { ...options, approve });
      return toToolResult(result, advice, settings.maxResultChars);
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
