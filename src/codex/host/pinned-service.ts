// A host that runs only what its launcher planned. Codex's `exec` text selects a program by name,
// and goes no further.
import { SealrunError } from "../../contract/errors.js";
import { EvidenceLog } from "../../evidence/evidence-log.js";
import type { HostSession, Service } from "../../host/service.js";
import type { ObservedRequest, RequestListener } from "../../runtime/observer.js";
import type { SessionSetup, Supervisor } from "../../runtime/supervisor.js";
import type { CellDelegate, Ending, Outcome } from "../../session/backend.js";
import { type CommandReport, CommandWatch } from "./command-watch.js";
import { JournaledRun } from "./journaled-run.js";
import { refuseLostResult } from "./lost-results.js";
import { parsePinCall, type PinCall, refusal } from "./pin-call.js";
import type { Plan, PlanDirectory } from "./plan.js";
import { type HostReport, reportWriter, readReports, unwrittenEvidence } from "./reports.js";

export class PinnedService implements Service {
  readonly servesReferences = false;
  readonly #supervisor: Supervisor;
  readonly #directory: PlanDirectory;
  readonly #pinned: NonNullable<Plan["pinned"]>;
  readonly #write: ReturnType<typeof reportWriter>;
  readonly #evidence: EvidenceLog | undefined;
  readonly #journaled: JournaledRun | undefined;

  constructor(
    supervisor: Supervisor,
    directory: PlanDirectory,
    pinned: NonNullable<Plan["pinned"]>,
  ) {
    this.#supervisor = supervisor;
    this.#directory = directory;
    this.#pinned = pinned;
    this.#write = reportWriter(directory.reportFile);
    this.#journaled =
      pinned.journal &&
      new JournaledRun(pinned.journal, directory, (report) => this.#report(report));
    this.#evidence = pinned.evidence && new EvidenceLog(pinned.evidence.path, "a");
    // Codex restarts a host that has died, and the new one owes the same lines.
    this.#evidence?.unwritten.push(...unwrittenEvidence(readReports(directory.reportFile)));
    supervisor.observer.subscribe((request) => this.#listenTo(request));
  }

  /** To Codex the session is raw, whatever it is inside. */
  openSession(_mode: unknown, { limits }: SessionSetup): HostSession {
    const { mode, store, programs } = this.#pinned;
    const { allowEval, limits: hostLimits } = this.#supervisor.settings;
    let opened: HostSession | undefined;
    // Opened late: the launcher learns the sandbox only after Codex has started its thread.
    const session = () =>
      (opened ??= this.#supervisor.openSession(mode, {
        limits,
        store,
        runsDrafts: mode === "raw",
        allowEval,
        sandbox: this.#directory.sandbox,
        journal: this.#journaled?.open,
      }));
    const calls = new Map<string, PinCall>();
    const forCodex = async (pending: Promise<Outcome>) => {
      const outcome = await pending;
      const call = calls.get(outcome.cellId);
      if (outcome.state !== "yielded") calls.delete(outcome.cellId);
      return this.#forCodex(await this.#explainInput(outcome, call));
    };
    return {
      mode: "raw",
      execute: (request, codex) => {
        // Asked before the claim, so that a refusal does not use up a pin's one run.
        this.#withEvidence((log) => log.requireWritable());
        const call = parsePinCall(request.program, programs, hostLimits.storeBytes);
        const inner = session();
        this.#claim(call);
        const { name: pinName, text: program } = call.pin;
        // It was sealrun that planned the program, whatever Codex negotiated.
        const planned = {
          ...request,
          program,
          pinName,
          inputJson: call.inputJson,
          knowsPrograms: true,
          wantsReceipt: this.#supervisor.givesReceipts ? {} : undefined,
        };
        const delegate = this.#delegateFor(codex, (cellId) => calls.set(cellId, call));
        try {
          return forCodex(inner.execute(planned, delegate));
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
    this.#report({ type: "started", name });
    if (this.#directory.isReportingBroken) {
      throw refusal("sealrun cannot write to its state directory");
    }
  }

  /** A refusal says only its category, which would leave the model to guess. */
  async #explainInput(outcome: Outcome, call: PinCall | undefined): Promise<Outcome> {
    const isRefused = outcome.state === "ended" && outcome.category === "input_refused";
    if (!isRefused || !call?.pin.input) return outcome;
    const cell = {
      inputJson: call.inputJson,
      tenant: undefined,
      signal: new AbortController().signal,
    };
    const fault = await this.#supervisor
      .findInputFault(call.pin.input, cell)
      .catch(() => undefined);
    const error = `input_refused: ${call.pin.name} did not run, and may be called again`;
    return { ...outcome, error: fault ? `${error}: ${fault}` : error };
  }

  /** Hears of a cell as it runs, whether or not Codex ever collects it. */
  #listenTo(request: ObservedRequest): RequestListener {
    const { pinName: name = "" } = request;
    const commands = new CommandWatch();
    return {
      toolCalled: (call) => commands.toolCalled(call),
      toolAnswered: (call, { outcome, text }) =>
        commands.toolAnswered(call, outcome === "failed" ? undefined : text),
      emitted: (item) => this.#pinned.divertsOutput && this.#report({ type: "output", item }),
      ended: (ending) => {
        // A resume that never got past its record has started no command.
        const isLive = !request.journal || request.journal.record !== undefined;
        const seen = isLive
          ? commands.report((id) => this.#journaled?.isSettled(id) ?? false)
          : { unfinished: [], truncated: [] };
        this.#keepEvidence(request, ending, seen);
        this.#report({ type: "ended", name, ending, commands: seen });
        // Nothing was parsed, so the model may try again with better input.
        if (ending.category === "input_refused" && ending.attestation?.parserInputBytes === 0) {
          const index = this.#pinned.programs.findIndex((each) => each.name === name && each.input);
          if (index >= 0) this.#directory.releaseRun(index);
        }
      },
    };
  }

  #keepEvidence(
    request: ObservedRequest,
    { attestation, approvers, runId }: Ending,
    commands: CommandReport,
  ): void {
    const isInDoubt = commands.unfinished.length > 0 || this.#directory.isTargetLost;
    this.#withEvidence((log) =>
      log.record({
        ...request,
        codexVersion: this.#pinned.evidence?.codexVersion,
        attestation: attestation ?? null,
        approvers,
        runId,
        effects: isInDoubt ? "unknown" : undefined,
      }),
    );
  }

  /** Tells the launcher which lines are still owed, since Codex kills its host without warning. */
  #withEvidence(act: (log: EvidenceLog) => void): void {
    const log = this.#evidence;
    if (!log) return;
    const owed = log.unwritten.length;
    try {
      act(log);
    } finally {
      if (owed + log.unwritten.length > 0) {
        this.#report({ type: "unwritten", lines: log.unwritten });
      }
    }
  }

  #delegateFor(codex: CellDelegate, onStart: (cellId: string) => void): CellDelegate {
    const { divertsOutput } = this.#pinned;
    const tools = this.#journaled?.guard(codex) ?? codex;
    return {
      started: (cellId) => (onStart(cellId), codex.started(cellId)),
      callTool: (call) => tools.callTool(refuseLostResult(call)),
      cancelTool: (call) => tools.cancelTool(call),
      notify: (text) =>
        divertsOutput ? this.#report({ type: "notification", text }) : codex.notify(text),
      drained: () => codex.drained?.(),
      closed: () => codex.closed(),
    };
  }

  /** Codex drops a connection over a field that it does not know. */
  #forCodex(outcome: Outcome): Outcome {
    const output = this.#pinned.divertsOutput ? [] : outcome.output;
    return outcome.state === "ended"
      ? { ...outcome, output, attestation: undefined }
      : { ...outcome, output };
  }
}
