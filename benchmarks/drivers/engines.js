// Engines that run in this process, with a fresh heap for each cell. As in sealrun, the tool is an
// asynchronous function of the application, and its payloads cross as JSON text. Unlike sealrun,
// they have only `text` and `tools.echo`.
import ivm from "isolated-vm";
import { newQuickJSWASMModule, newVariant, RELEASE_SYNC } from "quickjs-emscripten";

const MEMORY_MB = 512;

/** `call` is an expression that gives a promise of the tool's answer to `json`. */
const program = (source, call) => `(async () => {
  const written = [];
  const text = (value) => written.push(value);
  const call = (json) => ${call};
  const tools = { echo: async (input) => JSON.parse(await call(JSON.stringify(input))) };
  ${source}
  return written.join("");
})()`;

const overJson = (tool) => async (json) => JSON.stringify(await tool(JSON.parse(json)));

export async function runInIsolatedVm(source, tool) {
  const isolate = new ivm.Isolate({ memoryLimit: MEMORY_MB });
  const reference = new ivm.Reference(overJson(tool));
  try {
    const context = isolate.createContextSync();
    context.global.setSync("tool", reference);
    const call = "tool.apply(undefined, [json], { result: { promise: true } })";
    return await context.eval(program(source, call), { promise: true });
  } finally {
    isolate.dispose();
    reference.release();
  }
}

// If its memory grows inside `executePendingJobs`, it leaks a context and then aborts.
const pages = MEMORY_MB * 16;
const wasmMemory = new WebAssembly.Memory({ initial: pages, maximum: pages });
const quickJs = await newQuickJSWASMModule(newVariant(RELEASE_SYNC, { wasmMemory }));

export async function runInQuickJs(source, tool) {
  using context = quickJs.newContext();
  const runJobs = () => context.unwrapResult(context.runtime.executePendingJobs());
  const answers = [];
  using bridge = context.newFunction("tool", (json) => {
    const deferred = context.newPromise();
    answers.push([deferred, overJson(tool)(context.getString(json))]);
    return deferred.handle;
  });
  context.setProp(context.global, "tool", bridge);
  using promise = context.unwrapResult(context.evalCode(program(source, "tool(json)")));
  for (runJobs(); answers.length > 0; runJobs()) {
    for (const [deferred, answer] of answers.splice(0)) {
      context.newString(await answer).consume(deferred.resolve);
    }
  }
  using written = context.unwrapResult(context.getPromiseState(promise));
  return context.getString(written);
}
