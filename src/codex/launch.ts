// Ordinary Codex, on our host.
import { spawn } from "node:child_process";
import { hash } from "node:crypto";
import { appendFileSync } from "node:fs";
import { constants } from "node:os";
import { join, resolve } from "node:path";
import type { Settings } from "../config/settings.js";
import { messageOf, SealrunError } from "../contract/errors.js";
import { evidenceLine } from "../contract/evidence.js";
import { requestedSha256 } from "../contract/reference.js";
import { readCodexArguments } from "./arguments.js";
import { hostOverrides, settingsFor, toFlags } from "./forced-settings.js";
import { JournalReader } from "./host/journal.js";
import type { Plan, PlannedProgram } from "./host/plan.js";
import { OperatorHome } from "./operator-home.js";
import { requireOurHost } from "./probe.js";
import { withCheckedRoot } from "./run.js";
import { override, parseOverride, type Table } from "./toml.js";
import { codexEnvironment, Toolchain, type ToolchainOptions } from "./toolchain.js";
import { workspaceWriteRoots } from "./writable-roots.js";

export interface LaunchOptions extends ToolchainOptions {
  settings: Settings;
  pins: PlannedProgram[];
  evidence?: string | undefined;
  warn(message: string): void;
}

/** Resolves to Codex's exit status. */
export async function launch(args: string[], options: LaunchOptions): Promise<number> {
  const { pins } = options;
  const { overrides, flags, rest } = readCodexArguments(args);
  const settings = withCheckedRoot(options.settings);
  const workspace = resolve(flags.get("cd")?.at(-1) ?? ".");
  const operator = new OperatorHome();
  const givenLayers = overrides.map((each) => parseOverride(each).layer);
  const added = (flags.get("add-dir") ?? []).flatMap((each) => [each, resolve(each)]);
  // Codex may be told to ignore the main configuration, and with it any narrowing.
  const layers = [
    ...(flags.has("ignore-user-config") ? [{}] : []),
    ...operator.layers(workspace),
    ...givenLayers,
  ];
  const writable = workspaceWriteRoots(workspace, added, layers);
  const chosenEvidence =
    options.evidence && writable.requireOutside(options.evidence, "the --evidence file");
  const toolchain = new Toolchain(options, writable);
  const { codexVersion, hasDaemon } = await requireOurHost({ toolchain, operator, overrides });

  const evidence = {
    path: chosenEvidence ?? join(toolchain.stateDir, "evidence.jsonl"),
    codexVersion,
  };
  const plan: Plan = { settings: settingsFor(codexVersion, settings) };
  const forced = hostOverrides(pins.length > 0);
  if (pins.length > 0) {
    requireAppendable(evidence.path);
    plan.pinned = { mode: "reference", programs: pins, divertsOutput: false, evidence };
    forced.push(instructionsFor(pins, [operator.config, ...givenLayers]));
  }
  using stage = toolchain.stage(plan);
  // It outlasts the launch, so that sessions can be resumed.
  const home = join(toolchain.stateDir, "homes", hash("sha256", operator.path).slice(0, 16));
  operator.carryTo(home);
  const warning = operator.carryLoginTo(home);
  if (warning) options.warn(warning);

  // A TUI would otherwise attach to a background daemon, and use that one's host.
  const noDaemon = hasDaemon && !flags.has("no-daemon") ? ["--no-daemon"] : [];
  const status = await runInForeground(
    stage.codex,
    [...noDaemon, ...toFlags([...overrides, ...forced]), ...rest],
    home,
  );
  for (const { name, text } of unfinishedRuns(stage.plan.journal, pins)) {
    const line = evidenceLine({
      pinName: name,
      requestedSha256: requestedSha256(text),
      codexVersion,
      attestation: null,
    });
    appendFileSync(evidence.path, line);
  }
  return status;
}

function requireAppendable(path: string): void {
  try {
    appendFileSync(path, "");
  } catch (cause) {
    throw new SealrunError(
      "invalid_settings",
      `cannot write evidence to ${path} (${messageOf(cause)})`,
      { cause },
    );
  }
}

function instructionsFor(pins: PlannedProgram[], layers: Table[]): string {
  const own = layers
    .map((layer) => layer.developer_instructions)
    .findLast((text) => typeof text === "string");
  const names = pins.map(
    ({ name, isRepeatable }) => `- ${name}${isRepeatable ? "" : " (only once)"}`,
  );
  const rule =
    "In this session the exec tool does not run JavaScript that you write. It runs reviewed programs " +
    "by name. Its input must be exactly one of these names, with no other character or newline:";
  return override("developer_instructions", [...(own ? [own, ""] : []), rule, ...names].join("\n"));
}

function runInForeground(codex: string, args: string[], home: string): Promise<number> {
  const child = spawn(codex, args, { stdio: "inherit", env: codexEnvironment(home) });
  // The launcher has to outlive Codex. A terminal sends Ctrl-C to both by itself.
  process.on("SIGINT", () => process.stdin.isTTY || child.kill("SIGINT"));
  for (const signal of ["SIGTERM", "SIGHUP"] as const) process.on(signal, () => child.kill(signal));
  return new Promise((done, fail) => {
    child
      .on("error", fail)
      .on("exit", (code, signal) => done(signal ? 128 + constants.signals[signal] : (code ?? 1)));
  });
}

function unfinishedRuns(journalPath: string, pins: PlannedProgram[]): PlannedProgram[] {
  using journal = new JournalReader(journalPath);
  const entries = [...journal.read()];
  return pins.flatMap((pin) => {
    const count = (type: string) =>
      entries.filter((entry) => entry.type === type && "name" in entry && entry.name === pin.name)
        .length;
    return Array.from({ length: count("started") - count("ended") }, () => pin);
  });
}
