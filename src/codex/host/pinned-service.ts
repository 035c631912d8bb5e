// A host that runs only what its launcher planned. Codex's `exec` text selects a program by name,
// and goes no further.
import { SealrunError } from "../../contract/errors.js";
import { EvidenceLog } from "../../evidence/evidence-log.js";
import type { HostSession, Service } from "../../host/service.js";
import { wrapSession } from "../../host/wrappers.js";
import type { ObservedRequest, RequestListener } from "../../runtime/observer.js";
import type { SessionSetup, Supervisor } from "../../runtime/supervisor.js";
import type { CellDelegate, Ending, Outcome } from "../../session/backend.js";
import { type CommandReport, CommandWatch } from "./command-watch.js";
import type { Plan, PlanDirectory, PlannedProgram } from "./plan.js";
import { type HostReport, reportWriter, readReports, unwrittenEvidence } from "./reports.js";

export class PinnedService implements Service {
  readonly servesReferences = false;
  readonly #supervisor: Supervisor;
  readonly #directory: PlanDirectory;
  readonly #pinned: NonNullable<Plan["pinned"]>;
  readonly #write: ReturnType<typeof reportWriter>;
  readonly #evidence: EvidenceLog | undefined;

  constructor(
    supervisor: Supervisor,
    directory: PlanDirectory,
    pinned: NonNullable<Plan["pinned"]>,
  ) {
    this.#supervisor = supervisor;
    this.#directory = directory;
    this.#pinned = pinned;
    this.#write = reportWriter(directory.reportFile);
    this.#evidence = pinned.evidence && new EvidenceLog(pinned.evidence.path, "a");
    // Codex restarts a host that has died, and the new one owes the same lines.
    this.#evidence?.unwritten.push(...unwrittenEvidence(readReports(directory.reportFile)));
    supervisor.observer.subscribe((request) => this.#listenTo(request));
  }

  /** To Codex the session is raw, whatever it is inside. */
  openSession(_mode: unknown, { limits }: SessionSetup): HostSession {
    const { mode, store } = this.#pinned;
    const { allowEval } = this.#supervisor.settings;
    const session = this.#supervisor.openSession(mode, { limits, store, allowEval });
    const forCodex = (pending: Promise<Outcome>) =>
      pending.then((outcome) => this.#forCodex(outcome));
    return wrapSession(session, {
      mode: "raw",
      execute: (request, delegate) => {
        // Asked before the claim, so that a refusal does not use up a pin's one run.
        this.#withEvidence((log) => log.requireWritable());
        const { name, text } = this.#claim(request.program);
        this.#report({ type: "started", name });
        if (this.#directory.isReportingBroken) {
          throw new SealrunError(
            "unavailable",
            "refused: sealrun cannot write to its state directory",
          );
        }
        const planned = { ...request, program: text, pinName: name };
        return forCodex(session.execute(planned, this.#divertNotifications(delegate)));
      },
      wait: (cellId, policy) => forCodex(session.wait(cellId, policy)),
      terminate: (cellId) => forCodex(session.terminate(cellId)),
    });
  }

  /** Never throws. Nothing follows a write that failed, since that may have left half a line. */
  #report(report: HostReport): void {
    try {
      if (!this.#directory.isReportingBroken) this.#write(report);
    } catch {
      this.#directory.markReportingBroken();
    }
  }

  #claim(text: string): PlannedProgram {
    const { programs } = this.#pinned;
    const index = programs.findIndex(({ name }) => name === text);
    const program = programs[index];
    if (!program) {
      const names = programs.map(({ name }) => name).join(", ");
      throw new SealrunError(
        "unavailable",
        `refused: the text must be exactly one of these names: ${names}`,
      );
    }
    if (program.isRepeatable || this.#directory.claimRun(index)) return program;
    throw new SealrunError(
      "unavailable",
      `refused: ${program.name} has already run, and may run only once`,
    );
  }

  /** Hears of a cell as it runs, whether or not Codex ever collects it. */
  #listenTo(request: ObservedRequest): RequestListener {
    const { pinName: name = "" } = request;
    const commands = new CommandWatch();
    return {
      toolCalled: (call) => commands.toolCalled(call),
      toolAnswered: (call, json) => commands.toolAnswered(call, json),
      emitted: (item) => this.#pinned.divertsOutput && this.#report({ type: "output", item }),
      ended: (ending) => {
        this.#keepEvidence(request, ending, commands.report);
        this.#report({ type: "ended", name, ending, commands: commands.report });
      },
    };
  }

  #keepEvidence(
    request: ObservedRequest,
    { attestation, approvers }: Ending,
    commands: CommandReport,
  ): void {
    const isInDoubt = commands.unfinished.length > 0 || this.#directory.isTargetLost;
    this.#withEvidence((log) =>
      log.record({
        ...request,
        codexVersion: this.#pinned.evidence?.codexVersion,
        attestation: attestation ?? null,
        approvers,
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

  #divertNotifications(codex: CellDelegate): CellDelegate {
    if (!this.#pinned.divertsOutput) return codex;
    return {
      started: (cellId) => codex.started(cellId),
      callTool: (call) => codex.callTool(call),
      cancelTool: (call) => codex.cancelTool(call),
      notify: (text) => this.#report({ type: "notification", text }),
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
