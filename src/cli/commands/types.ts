import { declareTools } from "../../mcp/client/declarations.js";
import { selectTools } from "../../mcp/names.js";
import { Exit } from "../exit.js";
import { startMcpServers } from "../inputs/tools-module.js";

export default async function (flags: { mcp: string; allowTool?: string[] }): Promise<number> {
  await using servers = await startMcpServers(flags.mcp);
  const declarations = declareTools(selectTools(servers.tools, flags.allowTool));
  await new Promise<void>((resolve, reject) => {
    process.stdout.write(declarations, (error) => (error ? reject(error) : resolve()));
  });
  return Exit.completed;
}
