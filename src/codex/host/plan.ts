// What a launcher and its host share: a directory that no sandboxed command can write. Plain files,
// because a command could connect to a socket or write to a FIFO even there.
import { closeSync, existsSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Settings } from "../../config/settings.js";
import type { Mode } from "../../session/backend.js";

export interface PlannedProgram {
  /** The `exec` text that runs it. */
  name: string;
  /** Source or a reference, by the plan's mode. */
  text: string;
  isRepeatable: boolean;
}

export interface Plan {
  settings: Settings;
  /** Without this the host is an ordinary one, and runs whatever Codex sends. */
  pinned?: {
    mode: Mode;
    programs: PlannedProgram[];
    store?: Record<string, unknown> | undefined;
    /** Output is reported to the launcher, and is not sent to Codex. */
    divertsOutput: boolean;
    evidence?: { path: string; codexVersion: string };
  };
}

export class PlanDirectory {
  readonly path: string;
  readonly reportFile: string;

  constructor(path: string) {
    this.path = path;
    this.reportFile = join(path, "reports");
  }

  write(plan: Plan): void {
    writeFileSync(join(this.path, "plan.json"), JSON.stringify(plan));
    writeFileSync(this.reportFile, "");
    writeFileSync(join(this.path, "reports-whole"), "");
  }

  read(): Plan {
    return JSON.parse(readFileSync(join(this.path, "plan.json"), "utf8"));
  }

  /** True for only one caller ever, in any process: Codex restarts a host that has died. */
  claimRun(programIndex: number): boolean {
    try {
      closeSync(openSync(join(this.path, `ran-${programIndex}`), "wx"));
      return true;
    } catch {
      return false;
    }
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
