// Strips a function body's types for `inThread`. 20 nested `<T>(a =` take Node's stripper seconds,
// and very deep nesting breaks it for good.
import { stripTypeScriptTypes } from "node:module";
import { parentPort, workerData } from "node:worker_threads";

// `return` parses only in a function.
const HEAD = "async function body() {\n";
const TAIL = "\n}";

const stripped = stripTypeScriptTypes(HEAD + String(workerData) + TAIL);
parentPort?.postMessage(stripped.slice(HEAD.length, -TAIL.length), []);
