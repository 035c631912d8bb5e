// The guest: sealrun's own code inside a cell's isolate. It is bundled into one strict script, so
// neither a stack trace nor `caller` gives the program a way to its closures.
import type { CellSetup } from "../messages.js";
import { type Answers, CELL_ENDED, type Engine } from "./engine.js";
import { EventLoop } from "./event-loop.js";
import { type Ask, Link } from "./link.js";
import { outputHelpers } from "./output.js";
import { prepareRealm } from "./realm.js";
import { asSettled, streamSettled } from "./settled.js";
import { storeHelpers } from "./store.js";
import { Timers } from "./timers.js";
import { ToolCalls } from "./tools.js";

export interface Guest {
  /** Readies a cell for raw source. */
  admitText(setupJson: string, source: string): void;
  /** Readies a cell for a sealed buffer. Returns the parser's input if it had to be transcoded. */
  admitSealed(setupJson: string, sealedId: number, isAscii: boolean): string | undefined;
  /** Runs until there is nothing to do. Returns how long to sleep, or `CELL_ENDED`. */
  turn(cell: number, ...answers: Answers): number;
}

/** An isolated-vm reference to a function of the worker. It goes no further than `install`. */
interface AskReference {
  applySyncPromise(receiver: undefined, args: Parameters<Ask>): string;
}

export function install(engine: Engine, reference: AskReference): Guest {
  prepareRealm();
  const applySyncPromise = reference.applySyncPromise.bind(reference);
  const ask: Ask = (kind, text) => applySyncPromise(undefined, [kind, text]);
  let loop: EventLoop | undefined;

  function admitText(setupJson: string, source: string): void {
    // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- the runtime wrote it
    const setup = JSON.parse(setupJson) as CellSetup;
    if (!setup.allowEval) engine.forbidEval();
    const link = new Link(engine, ask, setup.limits);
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
    loop = new EventLoop(link, calls, timers, source);
  }

  return {
    admitText,
    admitSealed(setupJson, sealedId, isAscii) {
      const source = engine.sealedText(sealedId, isAscii);
      admitText(setupJson, source);
      return isAscii ? undefined : source;
    },
    turn: engine.drive.bind(
      undefined,
      (...answers) => loop?.receive(answers),
      () => loop?.nextStep() ?? CELL_ENDED,
      (threw, result) => loop?.stepEnded(threw, result),
    ),
  };
}
