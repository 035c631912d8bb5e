// What a launcher and its host share: a directory that no sandboxed command can write. Plain files,
// because a command could connect to a socket or write to a FIFO even there.
import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import type { RecordedTerms } from "../../admission/terms.js";
import type { Answer, Mode } from "../../backend/backend.js";
import type { Settings } from "../../config/settings.js";
import type { Resolution } from "../../journal/doubts.js";
import type { LineOf } from "../../journal/lines.js";
import type { ResumeChanges } from "../../journal/resume-request.js";
import { type Grants, SANDBOX_GRANTS } from "../../seal/program.js";

export interface PlannedPin {
  /** The `exec` text that runs it. */
  name: string;
  /** Source or a reference, by the plan's mode. */
  text: string;
  isRepeatable: boolean;
  /** These two are a program's own. With an input schema, the `exec` text must hold JSON too. */
  description?: string | undefined;
  input?: object | undefined;
}

export interface PlannedJournal {
  path: string;
  codex: NonNullable<LineOf<"start">["codex"]>;
  resume?: {
    /** Of the journal as the launcher judged it. */
    hash: string;
    changes: ResumeChanges;
    recorded: RecordedTerms;
    resolutions: [callId: number, Resolution][];
    /** Every one that the record holds. */
    sessionIds: number[];
    atNextPoll: [sessionId: number, Answer][];
  };
}

export interface Plan {
  settings: Settings;
  /** The real path of the executable that checks approvals. */
  sshKeygen?: string | undefined;
  /** The launcher's process id, if it signs a receipt of each run. */
  signerPid?: number | undefined;
  /** Without this the host is an ordinary one, and runs whatever Codex sends. */
  pinned?: {
    mode: Mode;
    pins: PlannedPin[];
    store?: Record<string, unknown> | undefined;
    /** Output is reported to the launcher, and is not sent to Codex. */
    divertsOutput: boolean;
    journal?: PlannedJournal | undefined;
    /** For the lines of `host.evidence`. */
    codexVersion?: string;
  };
}

export class PlanDirectory {
  readonly path: string;
  readonly reportFile: string;
  /** All of the host's PATH. */
  readonly executables: string;

  constructor(path: string) {
    this.path = path;
    this.reportFile = join(path, "reports");
    this.executables = join(path, "bin");
  }

  write(plan: Plan): void {
    writeFileSync(join(this.path, "plan.json"), JSON.stringify(plan));
    writeFileSync(this.reportFile, "");
    writeFileSync(join(this.path, "reports-whole"), "");
    writeFileSync(join(this.path, "confirmed"), "");
    mkdirSync(this.executables);
    if (plan.sshKeygen) symlinkSync(plan.sshKeygen, join(this.executables, "ssh-keygen"));
  }

  read(): Plan {
    return JSON.parse(readFileSync(join(this.path, "plan.json"), "utf8"));
  }

  /** True for only one caller ever, in any process: Codex restarts a host that has died. */
  claimRun(pinIndex: number): boolean {
    try {
      closeSync(openSync(join(this.path, `ran-${pinIndex}`), "wx"));
      return true;
    } catch {
      return false;
    }
  }

  releaseRun(pinIndex: number): void {
    rmSync(join(this.path, `ran-${pinIndex}`), { force: true });
  }

  /** For once Codex has said which sandbox it chose, and if that cannot change. */
  markEnforced(sandbox: NonNullable<Grants["sandbox"]>): void {
    writeFileSync(join(this.path, `enforces-${sandbox}`), "");
  }

  get sandbox(): Grants["sandbox"] {
    return SANDBOX_GRANTS.find((each) => existsSync(join(this.path, `enforces-${each}`))) ?? "any";
  }

  /** The count is a sparse file's length, which changes in one step and needs no room on the disk. */
  confirm(answers: number): void {
    truncateSync(join(this.path, "confirmed"), answers);
  }

  get confirmedAnswers(): number {
    return statSync(join(this.path, "confirmed"), { throwIfNoEntry: false })?.size ?? 0;
  }

  cancel(): void {
    writeFileSync(join(this.path, "cancel"), "");
  }

  /** By removing a file, which works on a full disk. */
  markReportingBroken(): void {
    rmSync(join(this.path, "reports-whole"), { force: true });
  }

  get isReportingBroken(): boolean {
    return !existsSync(join(this.path, "reports-whole"));
  }

  markTargetLost(): void {
    writeFileSync(join(this.path, "target-lost"), "");
  }

  get isTargetLost(): boolean {
    return existsSync(join(this.path, "target-lost"));
  }

  get isCancelled(): boolean {
    return existsSync(join(this.path, "cancel"));
  }
}
