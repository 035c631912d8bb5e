import { Console } from "node:console";
import { pathToFileURL } from "node:url";
import { messageOf } from "../../contract/errors.js";
import { selectTools } from "../../mcp/names.js";
import { hasTellingKey, toolKey } from "../../tools/key.js";
import { listTools, type Tools } from "../../tools/tools.js";
import type { ToolFlags } from "../definitions/flags.js";
import { UsageError } from "../exit.js";

/** The module's default export is its tools. Without one, its named exports are. */
async function importTools(path: string | undefined): Promise<Tools> {
  if (path === undefined) return {};
  // Stdout is for the program's output, or a protocol, whatever the module logs.
  globalThis.console = new Console(process.stderr);
  try {
    const module: Tools & { default?: Tools } = await import(pathToFileURL(path).href);
    const tools = module.default ?? module;
    if (listTools(tools).size === 0) throw new Error("it exports no tools");
    return tools;
  } catch (error) {
    throw new UsageError(`cannot load tools from ${path} (${messageOf(error)})`);
  }
}

/** Loads the MCP SDK. A server that does not start is like a module that does not load. */
export async function startMcpServers(path: string, signal?: AbortSignal) {
  const { startServers } = await import("../../mcp/client/servers.js");
  return startServers(path, { signal, usesLogins: true }).catch((error: unknown) => {
    throw new UsageError(messageOf(error));
  });
}

export interface OpenTools extends AsyncDisposable {
  tools: Tools;
  /** The names that a flag gives, but for those on an optional server that did not start. */
  present: (names: string[] | undefined) => string[] | undefined;
}

/** The tools that the flags give. Disposal ends their servers; `signal` gives up starting them. */
export async function openTools(flags: ToolFlags, signal?: AbortSignal): Promise<OpenTools> {
  const exported = Object.entries(await importTools(flags.tools)).map(([name, definition]) => ({
    name: hasTellingKey(name) ? toolKey(name) : name,
    origin: `the tool ${JSON.stringify(name)} of ${flags.tools}`,
    definition,
  }));
  await using stack = new AsyncDisposableStack();
  const mcp =
    flags.mcp === undefined ? undefined : stack.use(await startMcpServers(flags.mcp, signal));
  const present: OpenTools["present"] = (names) => names?.filter((name) => !mcp?.isLeftOut(name));
  const selected = selectTools([...exported, ...(mcp?.tools ?? [])], present(flags.allowTool));
  const tools = Object.fromEntries(selected.map(({ name, definition }) => [name, definition]));
  const servers = stack.move();
  return { tools, present, [Symbol.asyncDispose]: () => servers.disposeAsync() };
}
