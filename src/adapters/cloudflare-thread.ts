// Parses long code for `inThread`. Acorn's time grows with the square of a scope's declarations.
import { parentPort, workerData } from "node:worker_threads";
import { asFunctionBody } from "./cloudflare-code.js";

parentPort?.postMessage(asFunctionBody(String(workerData)), []);
