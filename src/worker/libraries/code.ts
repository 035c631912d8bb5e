// The library that runs a model's text. It is loaded before that text runs, as the guest is.
import type { Driver } from "../guest/event-loop.js";
import { type CodeCell, CodeRun, rehearse } from "./code/run.js";

export default (cell: CodeCell): Driver => new CodeRun(cell);

// This loads while the isolate waits for its cell, so V8's first-use costs are paid here.
rehearse();
