// The thread that `stripTypes` starts. `return` parses only in a function.
import { stripTypeScriptTypes } from "node:module";
import { parentPort, workerData } from "node:worker_threads";

const HEAD = "async function body() {\n";
const TAIL = "\n}";

const stripped = stripTypeScriptTypes(HEAD + String(workerData) + TAIL);
parentPort?.postMessage(stripped.slice(HEAD.length, -TAIL.length), []);
