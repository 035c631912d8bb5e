import type { WebLibrary } from "../guest/web.js";
import { reportUncaught } from "./events/uncaught.js";

export default ((host) => {
  async function runSoon(callback: Function): Promise<void> {
    // oxlint-disable-next-line typescript/await-thenable -- one turn of the queue, with no `then` to replace
    await undefined;
    try {
      callback();
    } catch (thrown) {
      reportUncaught(host, thrown);
    }
  }
  return {
    performance: { now: () => host.now(), timeOrigin: Date.now() - host.now() },
    queueMicrotask: (callback: unknown): void => {
      if (typeof callback !== "function") throw new TypeError("queueMicrotask needs a function");
      void runSoon(callback);
    },
  };
}) satisfies WebLibrary;
