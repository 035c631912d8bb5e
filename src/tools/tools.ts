// Tools as the library's users write them.
import type { ToolSpec } from "../backend/backend.js";
import { nearMiss } from "../plumbing/nearest.js";
import { refuseUnknownOptions } from "../plumbing/schema.js";
import { declareMethods, MCP_RESULT_TYPE } from "../schema/declarations.js";
import { findSlip } from "../schema/slips.js";
import {
  isSchema,
  isStandard,
  jsonSchemaOf,
  type StandardSchema,
  type ToolSchema,
} from "../schema/tool-schema.js";
import { toolKey } from "./key.js";

export interface ToolContext {
  /** Aborts if the cell ends before the tool has answered. */
  readonly signal: AbortSignal;
  /** The run's `tenant`. */
  readonly tenant?: string | undefined;
  /** Belongs to this call alone, and is the same if a resume makes the call again. */
  readonly idempotencyKey: string;
}

/** What a tool says of itself, as in MCP. sealrun cannot check it. */
export interface ToolAnnotations {
  title?: string;
  readOnlyHint?: boolean;
  destructiveHint?: boolean;
  idempotentHint?: boolean;
  openWorldHint?: boolean;
}

export interface ToolDefinition {
  /** Shown to the program in `ALL_TOOLS`, and by `describeTools`. */
  description?: string | undefined;
  /** Checked before the tool runs. In a raw cell, only that of a tool from `defineTool` is. */
  inputSchema?: ToolSchema | undefined;
  /** The code gets the result as this gives it back, except in a raw cell. */
  outputSchema?: ToolSchema | undefined;
  /** Calling it twice does what calling it once does, so a resume may repeat a call that is in doubt. */
  idempotent?: boolean | undefined;
  /** `approve` sees them. */
  annotations?: ToolAnnotations | undefined;
  /**
   * The input comes from the program, as JSON, and the result goes back as JSON. A throw rejects the
   * program's call with the error's message.
   */
  run(input: unknown, context: ToolContext): unknown;
}

export type Tools = Readonly<Record<string, ToolDefinition["run"] | ToolDefinition>>;

export interface ToolCallReport {
  name: string;
  input: unknown;
  /** `invalid`, `declined` and `paused` calls never reached the tool. A `cancelled` one may have had effects. */
  outcome: "returned" | "threw" | "invalid" | "declined" | "paused" | "cancelled";
  /** What the tool returned or threw. */
  result?: unknown;
  error?: unknown;
  /** From the call to its outcome, with any wait for `approve`. */
  durationMs: number;
}

export type ApprovalAnswer = boolean | "pause";

export interface ApprovalContext extends ToolContext {
  /** The call's number in its run, from 1. A resume keeps it. */
  readonly callId: number;
}

/** Those of a runtime, a session and a run all apply. */
export interface ToolHooks {
  /**
   * Asked before each call, once its input has been checked. Only `true` lets the call go. In a run with
   * a journal, `"pause"` leaves the call for a resume to ask about again. With `needsPerson`, the program's
   * grants ask for a person's consent, and the answer counts as that.
   */
  approve?:
    | ((
        call: { name: string; input: unknown; annotations?: ToolAnnotations; needsPerson?: true },
        context: ApprovalContext,
      ) => ApprovalAnswer | Promise<ApprovalAnswer>)
    | undefined;
  /** Hears of each call once, when it is over. */
  onToolCall?: ((report: ToolCallReport) => void) | undefined;
}

export const TOOL_HOOKS = ["approve", "onToolCall"] as const;

export function checkHooks({ approve, onToolCall }: ToolHooks): ToolHooks {
  for (const [name, hook] of Object.entries({ approve, onToolCall })) {
    if (hook !== undefined && typeof hook !== "function") {
      throw new TypeError(`"${name}" must be a function`);
    }
  }
  return { approve, onToolCall };
}

/** Marks an MCP server's tool. It holds the schema of the whole result, if the server lists one. */
export const MCP_RESULT = Symbol.for("sealrun.mcpResult");

export function mcpResultSchemaOf(tool: ToolDefinition): ToolSchema | undefined {
  return Reflect.get(tool, MCP_RESULT);
}

/** A property, so that it survives `{ ...tool }`. */
export const ALWAYS_CHECKED = Symbol.for("sealrun.alwaysChecked");

type ValueOf<Schema> = Schema extends StandardSchema<unknown, infer Output> ? Output : unknown;
type GivenTo<Schema> = Schema extends StandardSchema<infer Input, unknown> ? Input : unknown;

const OPTIONS = ["description", "inputSchema", "outputSchema", "idempotent", "annotations", "run"];
const SCHEMAS = ["inputSchema", "outputSchema"] as const;

/** Tools are listed again for every run, and there may be thousands. */
const vetted = new WeakSet<object>();
const listings = new WeakMap<object, Listing>();

interface Listing {
  key: string;
  spec: ToolSpec;
  definition: ToolDefinition;
}

/** A plain object may have members of its own, so only a near miss of an option is refused. */
function refuseSlips(
  tool: Pick<ToolDefinition, "inputSchema" | "outputSchema">,
  prefix = "",
): void {
  const absent = OPTIONS.filter((option) => !(option in tool));
  for (const key of Object.keys(tool).filter((each) => !OPTIONS.includes(each))) {
    const meant = nearMiss(key, absent);
    if (meant) throw new TypeError(`${prefix}"${key}" is not an option. The nearest is "${meant}"`);
  }
  for (const name of SCHEMAS) {
    const schema = tool[name];
    // What is no schema at all fails each call.
    if (!schema || vetted.has(schema) || !isSchema(schema) || isStandard(schema)) continue;
    const slip = findSlip(schema, name);
    if (slip) throw new TypeError(prefix + slip);
    vetted.add(schema);
  }
}

/** A tool whose `run` is typed by its schemas, and never sees input that misses its `inputSchema`. */
export function defineTool<In extends ToolSchema, Out extends ToolSchema>(tool: {
  description?: string | undefined;
  inputSchema?: In;
  outputSchema?: Out;
  idempotent?: boolean | undefined;
  annotations?: ToolAnnotations | undefined;
  run(input: ValueOf<In>, context: ToolContext): GivenTo<Out> | PromiseLike<GivenTo<Out>>;
}): ToolDefinition {
  refuseUnknownOptions(tool, OPTIONS);
  if (typeof tool.run !== "function") throw new TypeError('a tool needs a "run" function');
  for (const name of SCHEMAS) {
    if (tool[name] === undefined || isSchema(tool[name])) continue;
    throw new TypeError(`"${name}" must be a Standard Schema or a JSON Schema`);
  }
  refuseSlips(tool);
  const marked = { ...tool, [ALWAYS_CHECKED]: true };
  return marked;
}

function listingOf(name: string, tool: Tools[string] | undefined): Listing {
  const definition = typeof tool === "function" ? { run: tool } : tool;
  if (!tool || typeof definition?.run !== "function") {
    throw new TypeError(`tool "${name}" must be a function, or an object with a run function`);
  }
  const description = definition.description ?? "";
  const known = listings.get(tool);
  if (known?.spec.name === name && known.spec.description === description) return known;
  if (name === "") throw new TypeError("a tool's name must not be empty");
  refuseSlips(definition, `tool "${name}": `);
  const spec = { name, description, wireName: { name }, kind: "function" } as const;
  const listing = { key: toolKey(name), spec, definition };
  listings.set(tool, listing);
  return listing;
}

/** Throws a `TypeError` for tools that a program could not call. */
export function listTools(tools: Tools): Map<ToolSpec, ToolDefinition> {
  if (tools instanceof Map) throw new TypeError("tools must be a plain object");
  const listed = new Map<ToolSpec, ToolDefinition>();
  const keys = new Set<string>();
  for (const name of Object.keys(tools)) {
    const { key, spec, definition } = listingOf(name, tools[name]);
    if (keys.has(key)) throw new TypeError(`two tools would both be named ${key}`);
    keys.add(key);
    listed.set(spec, definition);
  }
  return listed;
}

type Annotated = Pick<ToolDefinition, "annotations"> | undefined;

export const mayDestroy = (tool: Annotated): boolean => tool?.annotations?.destructiveHint === true;

/** A tool that claims both is taken at its worse word. */
export const isReadOnly = (tool: Annotated): boolean =>
  tool?.annotations?.readOnlyHint === true && !mayDestroy(tool);

export function describeTools(tools: Tools): string {
  const declared = [...listTools(tools)].map(([{ name, description }, tool]) => {
    // A wrapper of an MCP tool can describe a result of its own.
    const isMcp = MCP_RESULT in tool && tool.outputSchema === undefined;
    return {
      name: toolKey(name),
      description,
      inputSchema: jsonSchemaOf(tool.inputSchema, "input"),
      outputSchema: jsonSchemaOf(tool.outputSchema ?? mcpResultSchemaOf(tool), "output"),
      isMcp,
    };
  });
  const { members, aliases } = declareMethods(declared);
  if (declared.some(({ isMcp }) => isMcp)) aliases.push(MCP_RESULT_TYPE);
  return [`declare const tools: {\n${members}};\n`, ...aliases].join("\n");
}
