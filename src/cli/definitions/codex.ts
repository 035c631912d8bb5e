import { type Command, InvalidArgumentError, Option } from "commander";
import { lazily } from "./action.js";
import {
  addCellFlags,
  addJournalFlag,
  addRecordFlags,
  addRunFlags,
  addSettings,
  REFERENCE,
  repeatable,
  SOURCE_FILE,
  TARGET,
} from "./flags.js";
import { addResumeFlags } from "./resume-flags.js";

function pinEntry(text: string): [name: string, path: string] {
  const [, name, path] = /^([A-Za-z][\w.-]{0,63})=(.+)$/s.exec(text) ?? [];
  if (name && path) return [name, path];
  throw new InvalidArgumentError(
    "It must be NAME=REF. A name is a letter, then up to 63 letters, digits, _ . or -.",
  );
}

export function defineCodex(codex: Command): void {
  const command = (name: string) =>
    codex
      .command(name)
      .option("--codex <path>", "npm's launcher or a native binary (default: codex on PATH)")
      .option("--state-dir <dir>", "where sealrun keeps what the sandbox must not write")
      .option(...TARGET);
  const withOwnSettings = (name: string) =>
    command(name).option(
      "--allow-local-programs",
      "with --target, keep the settings that run programs here, such as hooks",
    );
  const scripted = (name: string, addFlags = addRunFlags) =>
    addFlags(withOwnSettings(name))
      .addOption(
        new Option("--sandbox <mode>", "Codex's sandbox")
          .choices(["read-only", "workspace-write", "danger-full-access"])
          .default("read-only"),
      )
      .option(
        "--writable-root <dir>",
        "another directory that workspace-write may write; repeatable",
        repeatable(String),
      )
      .addOption(
        new Option("--approval-policy <policy>", "when Codex asks").choices([
          "untrusted",
          "on-request",
          "never",
        ]),
      );

  codex.description("run reviewed files under an unmodified Codex");

  addJournalFlag(addRecordFlags(scripted("run")))
    .description("run a reference with Codex's tools, sandbox and approvals, and no model")
    .argument(...REFERENCE)
    .action(lazily(() => import("../commands/codex/run.js")));

  addJournalFlag(scripted("exec"))
    .description("the same for source that is not pinned yet, with full error text")
    .argument(...SOURCE_FILE)
    .action(lazily(() => import("../commands/codex/exec.js")));

  addRecordFlags(addResumeFlags(scripted("resume", addCellFlags))).action(
    lazily(() => import("../commands/codex/resume.js")),
  );

  addSettings(addCellFlags(withOwnSettings("launch")), "signing", "evidence")
    .description("start Codex on sealrun's host")
    .argument("[codex-args...]", "Codex's own arguments, after --")
    .option(
      "--pin <name=ref>",
      "a reference that the model may run by name; repeatable",
      repeatable(pinEntry),
    )
    .option("--repeatable <name>", "let that pin run more than once", repeatable(String))
    .action(lazily(() => import("../commands/codex/launch.js")));

  command("verify")
    .description("prove, by a real offline turn, that Codex uses sealrun's host, and any target")
    .action(lazily(() => import("../commands/codex/verify.js")));
}
