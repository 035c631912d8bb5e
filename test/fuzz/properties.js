import { codexArguments } from "./arguments.js";
import { frames, wav } from "./bytes.js";
import { clientMessage, jsonFault, jsonText, reference } from "./json.js";
import { importPath, program } from "./program.js";

export const properties = {
  reference,
  program,
  importPath,
  jsonText,
  clientMessage,
  jsonFault,
  frames,
  wav,
  codexArguments,
};
