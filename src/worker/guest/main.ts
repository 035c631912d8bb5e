// The guest: sealrun's own code inside a cell's isolate. It is bundled into one strict script, so
// neither a stack trace nor `caller` gives the program a way to its closures.
import { Tag } from "../../backend/code-protocol.js";
import { RULES } from "../../contract/rules.js";
import { type CellSetup, FromWorker } from "../../ipc/messages.js";
import type { Profile } from "../../ipc/profile.js";
import type { ValueRules } from "../../values/codec.js";
import type { ModelCode } from "../libraries/code/run.js";
import { CELL_ENDED, type Engine, type GuestHooks } from "./engine.js";
import { EventLoop } from "./event-loop.js";
import { FailedResults } from "./helpers/failed-results.js";
import { outputHelpers } from "./helpers/output.js";
import { asSettled, streamSettled } from "./helpers/settled.js";
import { storeHelpers } from "./helpers/store.js";
import { Timers } from "./helpers/timers.js";
import { ToolCalls } from "./helpers/tools.js";
import { Link } from "./link.js";
import { ModuleRun } from "./module-run.js";
import { prepareRealm } from "./realm.js";
import { UnfinishedWork } from "./unfinished-work.js";
import { Crossing, refuseAsText } from "./values/crossing.js";
import { type Log, WebGlobals } from "./web.js";

export default function install(engine: Engine, expected: Profile["globals"]): GuestHooks {
  prepareRealm(engine);
  const loadCode = () => engine.load<typeof import("../libraries/code.js")>("code");
  const createCodeRun = expected === "code" ? loadCode() : undefined;
  const readyWeb = expected === "codex" ? undefined : new WebGlobals(engine).place();
  let toBody: typeof import("../libraries/parser.js").default | undefined;
  let codeRun: ModelCode | undefined;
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
    const rules = RULES[setup.rules];
    let webGlobals = readyWeb;
    const crossingFor = (values: ValueRules) =>
      new Crossing(link, values, () => webGlobals?.hasLoaded("Buffer") ?? false);
    const crossing = crossingFor(rules.keepsValues ? "json" : "lossy");
    const failures = new FailedResults(rules.noticesFailures);
    const isVersion1 = setup.journal?.isVersion1 ?? false;
    const calls = new ToolCalls(link, crossing, failures, {
      isTraced: setup.journal?.mode === "replay",
      queues: setup.code !== undefined && !isVersion1,
    });
    const timers = new Timers(link);
    const { notify, yield_control, ...output } = outputHelpers(
      link,
      crossing,
      setup.code && Tag.output,
    );
    const helpers = {
      ...calls.globals(setup.tools),
      ...timers.globals,
      ...output,
      // `runCode` has always refused to store what JSON would lose.
      ...storeHelpers(link, setup.code ? crossingFor("json") : crossing),
      notify,
      yield_control,
      exit: (): never => {
        work?.beforeExit();
        link.end("completed");
        return link.halt();
      },
      as_settled: asSettled,
      stream_settled: streamSettled,
    };
    const guard = rules.keepsValues ? refuseAsText : () => {};
    for (const [name, helper] of Object.entries(helpers)) guard(name, helper);
    const began = journaled ? 0 : engine.now();
    const isCloneable = (value: object) =>
      isVersion1 || failures.isWatched(value) || engine.isCloneable(value);
    const web = (log: Log, only?: string[]) =>
      (webGlobals ??= new WebGlobals(engine)).giveTo(
        { engine: link.engine, began, timers, isCloneable, guard, isVersion1 },
        log,
        only,
      );
    if (setup.code) {
      const values = crossingFor(setup.code.dialect?.values ?? "bytes");
      const parts = { rules, link, values, calls, timers, failures, helpers, web, guard };
      codeRun = (createCodeRun ?? loadCode())({ ...setup.code, ...parts, isVersion1 });
    } else {
      Object.assign(globalThis, helpers);
      for (const [name, tool] of Object.entries(helpers.tools)) guard(`tools.${name}`, tool);
      const logAsNotification: Log = (_level, text) =>
        link.send(FromWorker.notify, 0, text, "outputBytes");
      if (setup.globals === "web") web(logAsNotification);
      else readyWeb?.withdraw();
    }
    const cellCode = codeRun ?? new ModuleRun(link, calls);
    // A model's code has always waited for its calls, even in a journal that has Codex's rules.
    const rejections = (hooks[6] = rules.finishesWork || codeRun ? new Set() : undefined);
    const work: UnfinishedWork | undefined =
      rejections &&
      new UnfinishedWork({ rules, link, calls, timers, failures, cellCode, rejections });
    loop = new EventLoop({ link, calls, timers, cellCode, work, timeline: journaled?.timeline });
  }

  const hooks: GuestHooks = [
    admit,
    (...answers) => loop?.receive(answers),
    () => loop?.nextStep() ?? CELL_ENDED,
    (threw, result, place) => loop?.stepEnded(threw, result, place ?? ""),
    (text, readingJson) => {
      toBody ??= engine.load<typeof import("../libraries/parser.js")>("parser");
      return JSON.stringify(toBody(text, JSON.parse(readingJson)));
    },
    (parsedJson) => codeRun && (codeRun.parsedJson = parsedJson),
    undefined,
  ];
  return hooks;
}
