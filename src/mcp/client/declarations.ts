import { indent } from "../../schema/comments.js";
import { declareMethods } from "../../schema/declarations.js";
import type { ServerTool } from "./servers.js";

const HEADER = `// Written by \`sealrun types\`. It adds to the declarations of sealrun/cell.\nexport {};\n`;

/** A declaration file that adds the tools to the global `SealrunTools`. */
export function declareTools(tools: ServerTool[]): string {
  const sorted = tools.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  const declared = sorted.map(({ name, listing }) => ({ ...listing, name, isMcp: true }));
  const { members, aliases } = declareMethods(declared);
  const merged = `interface SealrunTools {\n${members}}\n`;
  return [HEADER, `declare global {\n${indent(merged)}}\n`, ...aliases].join("\n");
}
