// Engines that run in this process. Like sealrun, each gives every cell a fresh heap, and passes
// tool payloads as JSON text. Unlike it, they have only `text` and `tools.echo`.
import ivm from "isolated-vm";
import { getQuickJS } from "quickjs-emscripten";

const MEMORY_MB = 512;

const program = (source) => `(async () => {
  const written = [];
  const text = (value) => written.push(value);
  const tools = { echo: async (input) => JSON.parse(echoJson(JSON.stringify(input))) };
  ${source}
  return written.join("");
})()`;

export const isolatedVm = {
  async run(source) {
    const isolate = new ivm.Isolate({ memoryLimit: MEMORY_MB });
    try {
      const context = isolate.createContextSync();
      context.global.setSync("echoJson", (json) => json);
      return await context.evalSync(program(source), { promise: true });
    } finally {
      isolate.dispose();
    }
  },
};

const quickJsModule = await getQuickJS();

export const quickJs = {
  run(source) {
    using context = quickJsModule.newContext();
    using echo = context.newFunction("echoJson", (json) =>
      context.newString(context.getString(json)),
    );
    context.setProp(context.global, "echoJson", echo);
    using promise = context.unwrapResult(context.evalCode(program(source)));
    context.unwrapResult(context.runtime.executePendingJobs());
    using written = context.unwrapResult(context.getPromiseState(promise));
    return context.getString(written);
  },
};
