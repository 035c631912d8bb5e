// A host that runs only what its launcher planned. Codex's `exec` text selects a program by name,
// and goes no further.
import { appendFileSync } from "node:fs";
import type { CellDelegate, Ending, Outcome } from "../../contract/cell.js";
import { SealrunError } from "../../contract/errors.js";
import { evidenceLine } from "../../contract/evidence.js";
import { requestedSha256 } from "../../contract/reference.js";
import type { HostSession, Service } from "../../host/service.js";
import { witnessed, wrapSession } from "../../host/wrappers.js";
import type { SessionSetup, Supervisor } from "../../runtime/supervisor.js";
import { journalWriter } from "./journal.js";
import type { Plan, PlanDirectory, PlannedProgram } from "./plan.js";

export class PinnedService implements Service {
  readonly servesReferences = false;
  readonly #supervisor: Supervisor;
  readonly #directory: PlanDirectory;
  readonly #pinned: NonNullable<Plan["pinned"]>;
  readonly #record: ReturnType<typeof journalWriter>;

  constructor(
    supervisor: Supervisor,
    directory: PlanDirectory,
    pinned: NonNullable<Plan["pinned"]>,
  ) {
    this.#supervisor = supervisor;
    this.#directory = directory;
    this.#pinned = pinned;
    this.#record = journalWriter(directory.journal);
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
        const program = this.#claim(request.program);
        return forCodex(
          session.execute({ ...request, program: program.text }, this.#witness(program, delegate)),
        );
      },
      wait: (cellId, patience) => forCodex(session.wait(cellId, patience)),
      terminate: (cellId) => forCodex(session.terminate(cellId)),
    });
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
  #witness(program: PlannedProgram, codex: CellDelegate): CellDelegate {
    const delegate = witnessed(codex, {
      started: () => this.#record({ type: "started", name: program.name }),
      ended: (ending) => this.#ended(program, ending),
    });
    if (!this.#pinned.divertsOutput) return delegate;
    return {
      ...delegate,
      notify: (text) => this.#record({ type: "notification", text }),
      emitted: (item) => this.#record({ type: "output", item }),
    };
  }

  #ended({ name, text }: PlannedProgram, ending: Ending): void {
    const { evidence } = this.#pinned;
    if (evidence) {
      const { path, codexVersion } = evidence;
      const attestation = ending.attestation ?? null;
      appendFileSync(
        path,
        evidenceLine({
          pinName: name,
          requestedSha256: requestedSha256(text),
          codexVersion,
          attestation,
        }),
      );
    }
    this.#record({ type: "ended", name, ending });
  }

  /** Codex drops a connection over a field that it does not know. */
  #forCodex(outcome: Outcome): Outcome {
    const output = this.#pinned.divertsOutput ? [] : outcome.output;
    return outcome.state === "ended"
      ? { ...outcome, output, attestation: undefined }
      : { ...outcome, output };
  }
}
