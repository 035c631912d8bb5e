// The guest: sealrun's own code inside a cell's isolate. It is bundled into one strict script, so
// neither a stack trace nor `caller` gives the program a way to its closures.
import type { CellSetup } from "../../ipc/messages.js";
import { CELL_ENDED, type Engine, type GuestHooks } from "./engine.js";
import { EventLoop } from "./event-loop.js";
import { Link } from "./link.js";
import { outputHelpers } from "./output.js";
import { prepareRealm } from "./realm.js";
import { asSettled, streamSettled } from "./settled.js";
import { storeHelpers } from "./store.js";
import { Timers } from "./timers.js";
import { ToolCalls } from "./tools.js";

export function install(engine: Engine): GuestHooks {
  prepareRealm();
  let loop: EventLoop | undefined;

  function admit(setupJson: string): void {
    // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- the runtime wrote it
    const setup = JSON.parse(setupJson) as CellSetup;
    const link = new Link(engine, setup.limits);
    const calls = new ToolCalls(link);
    const timers = new Timers(link);
    const { notify, yield_control, ...output } = outputHelpers(link);
    Object.assign(globalThis, {
      ...calls.globals(setup.tools),
      ...timers.globals,
      ...output,
      ...storeHelpers(link),
      notify,
      yield_control,
      exit: (): never => {
        link.end("completed");
        return link.halt();
      },
      as_settled: asSettled,
      stream_settled: streamSettled,
    });
    loop = new EventLoop(link, calls, timers);
  }

  return [
    admit,
    (...answers) => loop?.receive(answers),
    () => loop?.nextStep() ?? CELL_ENDED,
    (threw, result) => loop?.stepEnded(threw, result),
  ];
}
