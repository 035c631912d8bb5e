// The library that runs a model's text. It is loaded before that text runs, as the guest is.
import { compileText } from "./code/forms.js";
import { type CodeCell, type ModelCode, CodeRun } from "./code/run.js";

export default (cell: CodeCell): ModelCode => new CodeRun(cell);

// This loads while the isolate waits for its cell, so V8's first-use costs are paid here.
compileText("return 0;", "any");
