// The guest: sealrun's own code inside a cell's isolate. It is bundled into one strict script, so
// neither a stack trace nor `caller` gives the program a way to its closures.
import { type CellSetup, FromWorker } from "../../ipc/messages.js";
import { Tag } from "../../session/code-protocol.js";
import { CELL_ENDED, type Engine, type Expected, type GuestHooks } from "./engine.js";
import { type Driver, EventLoop } from "./event-loop.js";
import { Link } from "./link.js";
import { outputHelpers } from "./output.js";
import { prepareRealm } from "./realm.js";
import { asSettled, streamSettled } from "./settled.js";
import { storeHelpers } from "./store.js";
import { Timers } from "./timers.js";
import { ToolCalls } from "./tools.js";
import { type Log, WebGlobals } from "./web.js";

export default function install(engine: Engine, expected: Expected): GuestHooks {
  prepareRealm();
  const loadCode = () => engine.load<typeof import("../libraries/code.js")>("code");
  const createDriver = expected === "code" ? loadCode() : undefined;
  const readyWeb = expected === "codex" ? undefined : new WebGlobals(engine).place();
  let toBody: typeof import("../libraries/parser.js").default | undefined;
  let driver: Driver | undefined;
  let loop: EventLoop | undefined;

  function admit(setupJson: string): void {
    // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- the runtime wrote it
    const setup = JSON.parse(setupJson) as CellSetup;
    const journaled =
      setup.journal &&
      engine.load<typeof import("../libraries/journal.js")>("journal")(engine, setup.journal);
    // Otherwise the order of the globals would show whether the worker had expected such a cell.
    if (journaled) readyWeb?.withdraw();
    const link = new Link(journaled?.engine ?? engine, setup.limits);
    const calls = new ToolCalls(link, setup.journal?.mode === "replay");
    const timers = new Timers(link);
    const { notify, yield_control, ...output } = outputHelpers(link, setup.code && Tag.output);
    const helpers = {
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
    };
    const began = journaled ? 0 : engine.now();
    const web = (log: Log, only?: string[]) =>
      (readyWeb ?? new WebGlobals(engine)).giveTo(
        { engine: link.engine, began, timers },
        log,
        only,
      );
    if (setup.code) {
      const rejections = (hooks[6] = new Set<Promise<unknown>>());
      driver = (createDriver ?? loadCode())({
        ...setup.code,
        link,
        calls,
        timers,
        helpers,
        web,
        rejections,
      });
    } else {
      Object.assign(globalThis, helpers);
      const logAsNotification: Log = (_level, text) =>
        link.send(FromWorker.notify, 0, text, "outputBytes");
      if (setup.globals === "web") web(logAsNotification);
      else readyWeb?.withdraw();
    }
    loop = new EventLoop(link, calls, timers, driver, journaled?.timeline);
  }

  const hooks: GuestHooks = [
    admit,
    (...answers) => loop?.receive(answers),
    () => loop?.nextStep() ?? CELL_ENDED,
    (threw, result, place) => loop?.stepEnded(threw, result, place),
    (text, returnsLast) => {
      toBody ??= engine.load<typeof import("../libraries/parser.js")>("parser");
      return JSON.stringify(toBody(text, returnsLast));
    },
    (parsedJson) => driver && (driver.parsedJson = parsedJson),
    undefined,
  ];
  return hooks;
}
