// The experiment behind every launch: which host answers when this Codex calls `exec`, and which
// machine when it runs a command?
import { hash } from "node:crypto";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";
import { resolveSettings } from "../../config/settings.js";
import { SealrunError } from "../../contract/errors.js";
import { PathMap } from "../../exec-server/paths.js";
import { orElse } from "../../plumbing/or-else.js";
import { shellQuote } from "../../plumbing/shell.js";
import type { Target } from "../../target/target.js";
import { settingsFor } from "../config/forced-settings.js";
import type { OperatorHome } from "../config/operator-home.js";
import { toToml } from "../config/toml.js";
import { TRIGGER } from "../driver/provider.js";
import { runScriptedTurn } from "../driver/scripted-turn.js";
import { unavailable } from "../errors.js";
import { redirect } from "../sandbox/redirect.js";
import { replaceText } from "./copies.js";
import type { Toolchain } from "./toolchain.js";

const SCHEMA = 1;
const PROBE_TIMEOUT_MS = 90_000;

const ADVICE = `If that Codex is a wrapper script, give --codex the program behind it. "sealrun codex verify" probes again.`;

const ProbeResult = v.object({
  schema: v.literal(SCHEMA),
  codexVersion: v.string(),
  hasDaemon: v.boolean(),
  /** Null if our host answered, and the target if there is one. */
  fault: v.nullable(v.string()),
});
type ProbeResult = v.InferOutput<typeof ProbeResult>;

interface ProbeOptions {
  toolchain: Toolchain;
  operator: OperatorHome;
  /** The operator's own. Only those of features can bear on the host. */
  overrides?: string[] | undefined;
  target: Target | undefined;
  ignoresCache?: boolean;
}

/** Rejects as `unavailable` unless our host is known to answer. */
export async function requireOurHost(options: ProbeOptions): Promise<ProbeResult> {
  const { toolchain, operator, target } = options;
  const overrides = (options.overrides ?? []).filter((each) => /^\s*features\b/.test(each));
  const config = toToml({ features: operator.config.features });
  const cacheKey = [
    toolchain.identity,
    config,
    overrides,
    operator.systemLayers().map(toToml),
    target?.url,
  ];
  const directory = join(toolchain.stateDir, "verdicts");
  const path = join(directory, `${hash("sha256", JSON.stringify(cacheKey))}.json`);

  if (options.ignoresCache) rmSync(path, { force: true });
  const read = () => v.parse(ProbeResult, JSON.parse(readFileSync(path, "utf8")));
  const result = orElse(read, undefined) ?? (await probe(options, config, overrides));
  // A target can be mended with no change that the key would show.
  if (result.fault === null || !target) {
    mkdirSync(directory, { recursive: true });
    replaceText(path, JSON.stringify(result));
  }
  if (result.fault === null) return result;
  const message = `Codex ${result.codexVersion} failed the probe: ${result.fault}\n${ADVICE}`;
  throw new SealrunError("unavailable", message);
}

/** A probe that cannot be made throws, and leaves no result. */
async function probe(
  { toolchain, target }: ProbeOptions,
  config: string,
  overrides: string[],
): Promise<ProbeResult> {
  const { version: codexVersion, hasDaemon } = await toolchain.describeCodex();
  // Only the plan holds the secret. It is in nothing that Codex is given.
  const secret = crypto.randomUUID();
  const text = `text("${secret}"); ${target ? MARKER_SOURCE : ""}`;
  const pins = [{ name: TRIGGER, text, isRepeatable: false }];
  const settings = settingsFor(codexVersion, resolveSettings({}));
  using launchDir = toolchain.makeLaunchDirectory({
    settings,
    pinned: { mode: "raw", pins, divertsOutput: false },
  });
  writeFileSync(join(launchDir.home, "config.toml"), config);
  await using marker = target && (await plantMarker(target));
  const paths = marker && new PathMap(launchDir.home, marker.directory);
  await using redirection = target && paths && (await redirect({ target, paths }, launchDir));
  const answer = await runScriptedTurn({
    launchDir,
    overrides,
    redirection,
    workspace: launchDir.home,
    sandbox: target?.sandboxFault ? "danger-full-access" : "read-only",
    prompt: () => Promise.resolve(false),
    signal: AbortSignal.timeout(PROBE_TIMEOUT_MS),
  }).catch((cause: unknown) => {
    throw unavailable("Codex could not be probed", cause);
  });
  const silent = !answer.includes(secret)
    ? "sealrun's host"
    : marker && !answer.includes(marker.secret) && "the target";
  const fault = silent
    ? `${silent} did not answer; the model was told ${JSON.stringify(answer)}`
    : null;
  return { schema: SCHEMA, codexVersion, hasDaemon, fault };
}

const READ_MARKER = { cmd: "cat marker", login: false, yield_time_ms: 30_000 };

/** Asks Codex for its own machine, and then for the marker where it runs commands. */
const MARKER_SOURCE = `
  const read = (more) => tools.exec_command({ ...${JSON.stringify(READ_MARKER)}, ...more });
  const local = await read({ environment_id: "local" }).catch(() => undefined);
  if (local) throw new Error("Codex still offers its own machine");
  text((await read()).output);`;

/** A new directory on the target, with a secret that is in nothing Codex or its host is given. */
async function plantMarker(target: Target) {
  const secret = crypto.randomUUID();
  const made = await target.run(`directory=\${TMPDIR:-/tmp}/sealrun-${crypto.randomUUID()}
    mkdir -m 700 -- "$directory" && cd -P -- "$directory" && echo ${secret} >marker && printf %s "$PWD"`);
  const directory = made.toString();
  return {
    secret,
    directory,
    async [Symbol.asyncDispose]() {
      if (!target.loss.aborted) await target.run(`rm -rf -- ${shellQuote(directory)}`);
    },
  };
}
