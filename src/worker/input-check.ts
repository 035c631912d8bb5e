// The whole source of the cell that checks a program's input: see src/runtime/input-check.ts.
import { messageOf } from "../contract/errors.js";
import { checkInput } from "../session/tool-schema.js";

declare function load(key: string): object;
declare function text(line: string): void;

const checked = await checkInput(load("schema"), load("input")).catch((error: unknown) => ({
  fault: `the schema cannot be used: ${messageOf(Object(error).cause ?? error)}`,
}));
text("fault" in checked ? checked.fault : "");
