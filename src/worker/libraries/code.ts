// The library that runs a model's text. It is loaded before that text runs, as the guest is.
import type { Driver } from "../guest/event-loop.js";
import { type CodeCell, CodeRun } from "./code/run.js";

export default (cell: CodeCell): Driver => new CodeRun(cell);
