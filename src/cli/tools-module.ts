import { pathToFileURL } from "node:url";
import { messageOf } from "../contract/errors.js";
import { ToolRunner, type Tools } from "../contract/tools.js";
import { UsageError } from "./exit.js";

/** The module's default export is its tools. Without one, its named exports are. */
export async function importTools(path: string | undefined): Promise<Tools> {
  if (path === undefined) return {};
  try {
    const module: Tools & { default?: Tools } = await import(pathToFileURL(path).href);
    const tools = module.default ?? module;
    if (new ToolRunner(tools).specs.length === 0) throw new Error("it exports no tools");
    return tools;
  } catch (error) {
    throw new UsageError(`cannot load tools from ${path} (${messageOf(error)})`);
  }
}
