// Makes a target the only place where a Codex can run commands and touch files. The launcher itself
// is the exec-server, so ssh can ask for a passphrase before Codex starts, and a loss is seen at once.
import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { SealrunError } from "../../contract/errors.js";
import { PathMap } from "../../exec-server/paths.js";
import { serveExec } from "../../exec-server/server.js";
import { makeSocketDirectory } from "../../plumbing/socket-directory.js";
import { Target } from "../../target/target.js";
import { toToml } from "../config/toml.js";
import { unusable } from "../errors.js";
import { replaceText } from "../install/copies.js";
import type { LaunchDirectory } from "../install/toolchain.js";

export const ENVIRONMENTS_FILE = "environments.toml";

/** Launches that share a home share this file, so what differs between them is in variables. */
const ENVIRONMENTS = toToml({
  default: "target",
  include_local: false,
  environments: [
    { id: "target", program: "/bin/sh", args: ["-c", 'exec "$SEALRUN_RELAY" "$SEALRUN_SOCKET"'] },
  ],
});

export interface TargetOptions {
  target?: string | undefined;
  allowLocalPrograms?: boolean | undefined;
}

export async function connectTarget({ target, allowLocalPrograms }: TargetOptions) {
  if (target !== undefined) return Target.connect(target);
  if (!allowLocalPrograms) return undefined;
  throw unusable("--allow-local-programs needs --target");
}

/** Connects to the target, if one was given, and maps the workspace onto its directory. */
export async function connectWorkspace(
  options: TargetOptions,
  workspace: string,
  needsSandbox: boolean,
) {
  const target = await connectTarget(options);
  if (!target) return undefined;
  const disconnect = () => target[Symbol.asyncDispose]();
  // The server would refuse each request, and Codex would tell only the model.
  if (target.sandboxFault !== undefined && needsSandbox) {
    await disconnect();
    throw new SealrunError("unavailable", target.sandboxFault);
  }
  const paths = new PathMap(workspace, target.facts.directory);
  return { target, paths, [Symbol.asyncDispose]: disconnect };
}

export async function redirect(
  { target, paths }: { target: Target; paths: PathMap },
  launchDir: LaunchDirectory,
  home = launchDir.home,
) {
  replaceText(join(home, ENVIRONMENTS_FILE), ENVIRONMENTS);
  await using stack = new AsyncDisposableStack();
  const path = join(stack.use(makeSocketDirectory(process.env.XDG_RUNTIME_DIR)).path, "exec");
  let hasHungUp = false;
  const server = createServer((socket) => {
    socket.on("close", () => (hasHungUp = true));
    // It fails only as the socket does, and Codex then reports that its transport has gone.
    const served = serveExec(target, paths, socket, socket).catch(() => {});
    held.defer(() => (socket.destroy(), served));
  });
  await once(server.listen(path), "listening");
  const held = stack.move();
  const selectors = Object.keys(process.env).filter((name) =>
    name.startsWith("CODEX_EXEC_SERVER_"),
  );
  const close = () => (server.close(), held.disposeAsync());
  return {
    /** To add to Codex's environment. */
    variables: {
      ...Object.fromEntries(selectors.map((name) => [name, undefined])),
      SEALRUN_RELAY: launchDir.relay,
      SEALRUN_SOCKET: path,
    },
    /** Resolves only if Codex still has its way to the target, and the target answers. */
    async ping(): Promise<void> {
      await target.run(":");
      if (hasHungUp) throw new Error("Codex has lost its connection to the target");
    },
    /** Ends what still runs on the target, which may show a loss. Resolves to the loss, if any. */
    finish: (): Promise<unknown> => close().then(() => target.loss.reason),
    [Symbol.asyncDispose]: close,
  };
}
