// Makes a cell repeatable. All that it could see differ between two runs comes through here.
import type { JournalSetup } from "../../ipc/messages.js";
import type { Engine } from "../guest/engine.js";
import { replaceClocks } from "./journal/clocks.js";
import { seededRandom } from "./journal/random.js";
import { Timeline } from "./journal/timeline.js";

const { floor } = Math;

/** Called before the program runs. The cell must use the engine that this returns. */
export default function (
  engine: Engine,
  setup: JournalSetup,
): { engine: Engine; timeline: Timeline } {
  const timeline = new Timeline(engine, setup);
  const { random, fillRandom } = seededRandom(setup.seed);
  Math.random = random;
  replaceClocks(() => setup.startedAt + floor(timeline.read(10) / 10));
  keepWeakTargets();
  const send: Engine["send"] = (kind, number, text) => {
    timeline.beforeMessage(kind);
    engine.send(kind, number, text);
  };
  return { timeline, engine: { ...engine, send, fillRandom, now: () => timeline.steadyMs() } };
}

/** Whether a `WeakRef` is empty would depend on the collector. The language lets it never be. */
function keepWeakTargets(): void {
  const { apply, construct, get } = Reflect;
  const [targets, keep] = [new WeakMap<object, unknown>(), get(WeakMap.prototype, "set")];
  const Strong = new Proxy(WeakRef, {
    construct(target, args, newTarget): object {
      const reference: object = construct(target, args, newTarget);
      apply(keep, targets, [reference, args[0]]);
      return reference;
    },
  });
  globalThis.WeakRef = Strong;
  Strong.prototype.constructor = Strong;
}
