import { codexArguments } from "./arguments.js";
import { frames, wav } from "./bytes.js";
import { clientMessage, jsonFault, jsonText, reference } from "./json.js";

export const properties = {
  reference,
  jsonText,
  clientMessage,
  jsonFault,
  frames,
  wav,
  codexArguments,
};
