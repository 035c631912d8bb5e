// Prints every script that V8 parses while the worker's own code runs a reference, as V8's
// inspector reports it. Usage: node --no-node-snapshot parse-witness.js ROOT REFERENCE_JSON
// The cell's start comes on descriptor 3. This is not a fork, since the inspector needs Node's loop.
import { registerHooks } from "node:module";
import ivm from "isolated-vm";
import { addon } from "../../dist/addon/addon.js";
import { resolveSettings } from "../../dist/config/settings.js";
import { FromWorker } from "../../dist/ipc/messages.js";
import { authenticate } from "../../dist/seal/authenticate.js";
import { filesOf, isProgram } from "../../dist/seal/reference.js";
import { Root } from "../../dist/seal/root.js";

let isolate;
let context;
function InspectedIsolate(options) {
  isolate = new ivm.Isolate({ ...options, inspector: true });
  context = isolate.createContextSync({ inspector: true });
  return { createContextSync: () => context };
}
const { NativeModule, Reference } = ivm;
globalThis.inspectedIvm = { Isolate: InspectedIsolate, NativeModule, Reference };
const standIn = { url: "data:text/javascript,export default inspectedIvm", shortCircuit: true };
registerHooks({
  resolve: (name, from, next) => (name === "isolated-vm" ? standIn : next(name, from)),
});
const { Sandbox } = await import("../../dist/worker/sandbox.js");

const { policy, limits } = resolveSettings({});
const rules = {
  root: new Root(process.argv[2]).descriptor,
  policy,
  sourceBytes: limits.sourceBytes,
};
const reference = JSON.parse(process.argv[3]);
const results = filesOf(reference).map((file) => authenticate(file, rules));
const pathOf = (index) => (isProgram(reference) ? reference.files[index].path : "");
const files = results.flatMap(({ sealedId }, index) => [sealedId, pathOf(index)]);
const imports = Object.entries(reference.imports ?? {}).flat();
const sandbox = new Sandbox({ memoryMb: limits.memoryMb, globals: "codex", allowEval: false });

// Node 26 aborts unless the session is made in a callback from its isolate.
let inspector;
context.evalClosureSync("$0()", [() => void (inspector = isolate.createInspectorSession())]);
const replies = new Map();
const parsed = [];
inspector.onResponse = (id, json) => replies.get(id)(JSON.parse(json).result);
inspector.onNotification = (json) => parsed.push(JSON.parse(json).params);
const ask = (method, params) =>
  new Promise((resolve) => {
    replies.set(replies.size + 1, resolve);
    inspector.dispatchProtocolMessage(JSON.stringify({ id: replies.size, method, params }));
  });

await ask("Debugger.enable");
parsed.length = 0;
sandbox.startMeter();
addon().awaitStart(-1);
sandbox.start([files, imports]);
await ask("Runtime.getIsolateId"); // Its answer follows every notification.
const scripts = [];
for (const { url, scriptId, isModule } of parsed) {
  const { scriptSource } = await ask("Debugger.getScriptSource", { scriptId });
  scripts.push({ url, isModule, scriptSource });
}
process.stdout.write(JSON.stringify(scripts), () => addon().exitWith(FromWorker.released, ""));
