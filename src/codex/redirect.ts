// Makes a target the only place where a Codex can run commands and touch files. The launcher itself
// is the exec-server, so ssh can ask for a passphrase before Codex starts, and a loss is seen at once.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { SealrunError } from "../contract/errors.js";
import type { PathMap } from "../exec-server/paths.js";
import { serveExec } from "../exec-server/server.js";
import { makeSocketDirectory } from "../target/socket-directory.js";
import { Target } from "../target/target.js";
import { replaceFile } from "./copies.js";
import { toToml } from "./toml.js";
import type { Stage } from "./toolchain.js";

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

export interface Redirection extends AsyncDisposable {
  /** To add to Codex's environment. */
  variables: NodeJS.ProcessEnv;
}

export async function connectTarget({ target, allowLocalPrograms }: TargetOptions) {
  if (target !== undefined) return Target.connect(target);
  if (!allowLocalPrograms) return undefined;
  throw new SealrunError("invalid_settings", "--allow-local-programs needs --target");
}

/** The server would refuse each request, and Codex would tell only the model. */
export function requireSandbox(target: Target, sandboxMode: unknown): void {
  if (target.sandboxFault === undefined || sandboxMode === "danger-full-access") return;
  throw new SealrunError("unavailable", target.sandboxFault);
}

export async function redirect(
  target: Target,
  paths: PathMap,
  stage: Stage,
  home = stage.home,
): Promise<Redirection> {
  replaceFile(join(home, ENVIRONMENTS_FILE), (draft) => writeFileSync(draft, ENVIRONMENTS));
  await using stack = new AsyncDisposableStack();
  const path = join(stack.use(makeSocketDirectory()).path, "exec");
  const server = createServer((socket) => {
    // It fails only as the socket does, and Codex then reports that its transport has gone.
    const served = serveExec(target, paths, socket, socket).catch(() => {});
    held.defer(() => (socket.destroy(), served));
  });
  await once(server.listen(path), "listening");
  const held = stack.move();
  const selectors = Object.keys(process.env).filter((name) =>
    name.startsWith("CODEX_EXEC_SERVER_"),
  );
  return {
    variables: {
      ...Object.fromEntries(selectors.map((name) => [name, undefined])),
      SEALRUN_RELAY: stage.relay,
      SEALRUN_SOCKET: path,
    },
    [Symbol.asyncDispose]() {
      server.close();
      return held.disposeAsync();
    },
  };
}
