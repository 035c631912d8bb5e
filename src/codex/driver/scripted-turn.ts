// One real turn of Codex, with the scripted provider as its model.
import * as v from "valibot";
import { hostOverrides, offlineOverrides, toFlags } from "../config/forced-settings.js";
import { codexEnvironment, type LaunchDirectory } from "../install/toolchain.js";
import { type SandboxMode, sandboxSettings } from "../sandbox/permissions.js";
import { WritableRoots } from "../sandbox/writable-roots.js";
import { AppServer } from "./app-server.js";
import { type Prompt, Prompts } from "./prompts.js";
import { MODEL, PROVIDER_ID, startProvider } from "./provider.js";

const Thread = v.object({
  thread: v.object({ id: v.string() }),
  // Codex falls back to its default settings, and so to a real model, if it cannot read its own.
  modelProvider: v.literal(PROVIDER_ID, "Codex did not accept its configuration"),
  sandbox: v.object({ type: v.string(), writableRoots: v.optional(v.array(v.string()), []) }),
});
const TurnEnd = v.object({
  turn: v.object({ error: v.nullish(v.object({ message: v.string() })) }),
});

const FailedHook = v.object({
  run: v.object({
    status: v.literal("failed"),
    eventName: v.string(),
    entries: v.array(v.object({ text: v.string() })),
  }),
});

interface Turn {
  launchDir: LaunchDirectory;
  overrides: string[];
  keepsPlugins?: boolean;
  redirection: { variables: NodeJS.ProcessEnv } | undefined;
  workspace: string;
  sandbox: SandboxMode;
  /** Under `workspace-write`, beside those of Codex's configuration. */
  addedRoots?: string[];
  approvalPolicy?: string | undefined;
  prompt: Prompt;
  /** Takes its place for the requests that can lead out of the sandbox. */
  promptLeaving?: Prompt | undefined;
  /** Is given the type of the sandbox that Codex chose, before anything runs. It may throw. */
  checkSandbox?: (type: string) => void;
  /** Called just before the turn starts. `ping` resolves only if Codex still answers. */
  onReady?: (ping: () => Promise<unknown>) => void;
  warn?: (message: string) => void;
  /** Ends the turn wherever it is. */
  signal: AbortSignal;
}

/** Resolves to what Codex last told the model of the cell. Codex has ended by then. */
export async function runScriptedTurn(turn: Turn): Promise<string> {
  const { launchDir, workspace: cwd, sandbox, approvalPolicy, signal } = turn;
  using provider = await startProvider();
  const done = Promise.withResolvers<void>();
  const prompts = new Prompts(turn.prompt, turn.promptLeaving);
  const overrides = [
    ...turn.overrides,
    ...offlineOverrides(turn.keepsPlugins),
    ...provider.overrides,
    ...hostOverrides(true),
  ];
  const env = {
    ...codexEnvironment(launchDir.home),
    ...turn.redirection?.variables,
    ...bypassProxy("NO_PROXY"),
    ...bypassProxy("no_proxy"),
  };
  await using codex = new AppServer(
    launchDir.codex,
    toFlags(overrides),
    { cwd, env },
    {
      asked: (method, params) => prompts.asked(method, params),
      notified: (method, params) => {
        prompts.notified(method, params);
        if (method === "hook/completed" && v.is(FailedHook, params)) {
          const { eventName, entries } = params.run;
          const reason = entries.map(({ text }) => text).join("; ");
          turn.warn?.(`a ${eventName} hook failed, and Codex went on without it: ${reason}`);
        }
        if (method !== "turn/completed") return;
        const error = v.is(TurnEnd, params) && params.turn.error;
        if (error) done.reject(new Error(error.message));
        else done.resolve();
      },
    },
  );

  async function begin(): Promise<never> {
    await codex.initialize();
    const confinement = await sandboxSettings(codex, sandbox, cwd, turn.addedRoots);
    // The thread takes Codex's own directory. Naming one would make Codex trust the project there.
    const settings = { ...confinement, approvalPolicy, model: MODEL, ephemeral: true };
    const started = v.parse(Thread, await codex.request("thread/start", settings));
    turn.checkSandbox?.(started.sandbox.type);
    new WritableRoots(started.sandbox.writableRoots).requireOutside(
      launchDir.plan.path,
      "the launch directory",
    );
    turn.onReady?.(() => codex.request("thread/loaded/list", {}));
    await codex.request("turn/start", {
      threadId: started.thread.id,
      input: [{ type: "text", text: "Run it." }],
    });
    return codex.ended;
  }

  signal.throwIfAborted();
  signal.addEventListener("abort", () => done.reject(signal.reason));
  await Promise.race([begin(), done.promise]);
  return provider.lastToolOutput;
}

function bypassProxy(variable: string): NodeJS.ProcessEnv {
  const { NO_PROXY, no_proxy, [variable]: own = NO_PROXY ?? no_proxy } = process.env;
  return { [variable]: [own, "127.0.0.1"].filter(Boolean).join(",") };
}
