// A host that runs only what its launcher planned. Codex's `exec` text selects a program by name,
// and goes no further.
import { type CellDelegate, inputFaultOf, type Outcome } from "../../backend/backend.js";
import { SealrunError } from "../../contract/errors.js";
import type { HostSession, Service } from "../../host/service.js";
import type { AnnouncedRequest, RequestListener } from "../../runtime/feed/feed.js";
import type { SessionSetup } from "../../runtime/local-session.js";
import type { Supervisor, Wiring } from "../../runtime/supervisor.js";
import { type CommandReport, CommandWatch } from "../channel/command-watch.js";
import type { Plan, PlanDirectory } from "../channel/plan.js";
import {
  type HostReport,
  reportWriter,
  readReports,
  unwrittenEvidence,
} from "../channel/reports.js";
import { JournaledRun } from "./journaled-run.js";
import { refuseLostResult } from "./lost-results.js";
import { parsePinCall, type PinCall, refusal } from "./pin-call.js";

export class PinnedService implements Service {
  readonly servesReferences = false;
  readonly supervisor: Supervisor;
  readonly #directory: PlanDirectory;
  readonly #pinned: NonNullable<Plan["pinned"]>;
  readonly #write: ReturnType<typeof reportWriter>;
  readonly #journaled: JournaledRun | undefined;

  constructor(
    build: (wiring: Wiring) => Supervisor,
    directory: PlanDirectory,
    pinned: NonNullable<Plan["pinned"]>,
  ) {
    this.#directory = directory;
    this.#pinned = pinned;
    this.#write = reportWriter(directory.reportFile);
    this.supervisor = build({
      subscriber: (request) => this.#listenTo(request),
      warn: (text) => this.#report({ type: "warning", text }),
      codexVersion: pinned.codexVersion,
      // Codex kills its host without warning, and restarts it. The launcher or that host then owes them.
      owed: unwrittenEvidence(readReports(directory.reportFile)),
      onOwed: (lines) => this.#report({ type: "unwritten", lines }),
    });
    const { policy } = this.supervisor.settings;
    this.#journaled =
      pinned.journal &&
      new JournaledRun(pinned.journal, policy, directory, (report) => this.#report(report));
  }

  /** To Codex the session is raw, whatever it is inside. */
  openSession(_mode: unknown, { limits }: SessionSetup): HostSession {
    const { mode, store, pins } = this.#pinned;
    const { supervisor } = this;
    let opened: HostSession | undefined;
    // Opened late: the launcher learns the sandbox only after Codex has started its thread.
    const session = () =>
      (opened ??= supervisor.openSession(mode === "raw" ? "draft" : mode, {
        limits,
        store,
        sandbox: this.#directory.sandbox,
        journal: this.#journaled?.source(),
      }));
    const forCodex = async (pending: Promise<Outcome>, name = "the program") =>
      this.#forCodex(await pending, name);
    return {
      mode: "raw",
      execute: (request, codex) => {
        // Asked before the claim, so that a refusal does not use up a pin's one run.
        supervisor.evidence?.requireWritable();
        const call = parsePinCall(request.text, pins, supervisor.settings.limits.storeBytes);
        const inner = session();
        this.#claim(call);
        const { name: pinName, text } = call.pin;
        const planned = {
          ...request,
          text,
          pinName,
          inputJson: call.inputJson,
          wantsReceipt: supervisor.givesReceipts ? {} : undefined,
        };
        try {
          return forCodex(inner.execute(planned, this.#delegateFor(codex)), pinName);
        } catch (error) {
          if (this.#journaled && error instanceof SealrunError) {
            this.#report({ type: "refused", code: error.code, message: error.message });
          }
          throw error;
        }
      },
      wait: (cellId, policy) => forCodex(session().wait(cellId, policy)),
      terminate: (cellId) => forCodex(session().terminate(cellId)),
      yield: (cellId) => opened?.yield(cellId),
      abandon: (cellId, error) => opened?.abandon(cellId, error),
      close: () => opened?.close() ?? Promise.resolve(),
    };
  }

  /** Never throws. Nothing follows a write that failed, since that may have left half a line. */
  #report(report: HostReport): void {
    try {
      if (!this.#directory.isReportingBroken) this.#write(report);
    } catch {
      this.#directory.markReportingBroken();
    }
  }

  #claim({ index, pin: { name, isRepeatable } }: PinCall): void {
    if (!isRepeatable && !this.#directory.claimRun(index)) {
      throw refusal(`${name} has already run, and may run only once`);
    }
    this.#report({ type: "claimed" });
    if (this.#directory.isReportingBroken) {
      throw refusal("sealrun cannot write to its state directory");
    }
  }

  /** Hears of a cell as it runs, whether or not Codex ever collects it. */
  #listenTo(request: AnnouncedRequest): RequestListener {
    const { pinName: name = "" } = request;
    const commands = new CommandWatch();
    this.#report({ type: "started", name, runId: request.runId });
    // A resume that never got past its record has started no command.
    const seen = (): CommandReport =>
      !request.journal || request.journal.record
        ? commands.report((id) => this.#journaled?.isSettled(id) ?? false)
        : { unfinished: [], truncated: [] };
    return {
      isUnfinished: () => seen().unfinished.length > 0 || this.#directory.isTargetLost,
      toolCalled: (call) => commands.toolCalled(call),
      toolAnswered: (call, { outcome, text }) =>
        commands.toolAnswered(call, outcome === "failed" ? undefined : text),
      emitted: (item) => this.#pinned.divertsOutput && this.#report({ type: "output", item }),
      ended: (ending) => {
        this.#report({ type: "ended", name, ending, commands: seen() });
        // Nothing was parsed, so the model may try again with better input.
        if (ending.category === "input_refused" && ending.attestation?.parserInputBytes === 0) {
          const index = this.#pinned.pins.findIndex((each) => each.name === name && each.input);
          if (index >= 0) this.#directory.releaseRun(index);
        }
      },
    };
  }

  #delegateFor(codex: CellDelegate): CellDelegate {
    const { divertsOutput } = this.#pinned;
    const tools = this.#journaled?.guard(codex) ?? codex;
    return {
      started: (cellId) => codex.started(cellId),
      callTool: (call) => tools.callTool(refuseLostResult(call)),
      cancelTool: (call) => tools.cancelTool(call),
      notify: (text) =>
        divertsOutput ? this.#report({ type: "notification", text }) : codex.notify(text),
      drained: () => codex.drained?.(),
      closed: () => codex.closed(),
    };
  }

  /** Codex drops a connection over a field that it does not know. */
  #forCodex(outcome: Outcome, name: string): Outcome {
    const output = this.#pinned.divertsOutput ? [] : outcome.output;
    if (outcome.state !== "ended") return { ...outcome, output };
    const fault = inputFaultOf(outcome);
    const error = fault && `input_refused: ${name} did not run, and may be called again: ${fault}`;
    return { ...outcome, output, attestation: undefined, ...(error && { error }) };
  }
}
