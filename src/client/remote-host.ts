// A host, over whichever connection to it is alive, and the bare sessions on it.
import type { Mode } from "../backend/backend.js";
import { checkCellLimits } from "../config/settings.js";
import { SealrunError } from "../contract/errors.js";
import type { ResumeRequest } from "../journal/resume-request.js";
import { wellFormedJson } from "../protocol/well-formed.js";
import type { HeldRun } from "../runner/resume.js";
import type { Place, RunSetup } from "../runner/runner.js";
import { storedJson } from "../values/values.js";
import { Connections } from "./connections.js";
import { dialerOf, type HostAddress } from "./dial.js";
import { RemoteSession } from "./remote-session.js";
import type { Credentials } from "./wire.js";

function storeJsonOf(store: RunSetup["store"]): string | undefined {
  if (store instanceof Map) throw new TypeError("store must be a plain object");
  const entries = Object.entries(store ?? {}).map(
    ([key, value]) => `${JSON.stringify(key)}:${storedJson(value, key)}`,
  );
  return entries.length === 0 ? undefined : wellFormedJson(`{${entries.join(",")}}`);
}

export class RemoteHost implements Place {
  readonly #connections: Connections;
  readonly #sessions = new Set<RemoteSession>();
  #closing: Promise<void> | undefined;

  constructor(connections: Connections) {
    this.#connections = connections;
  }

  openSession(mode: Mode, { store, limits: given, tenant }: RunSetup = {}): RemoteSession {
    if (this.#closing) throw new SealrunError("closed", "the connection is closed");
    if (tenant !== undefined && typeof tenant !== "string") {
      throw new TypeError('"tenant" must be a string');
    }
    const checked = checkCellLimits(given);
    const limits = Object.keys(checked).length > 0 ? checked : undefined;
    const setup = { mode, storeJson: storeJsonOf(store), limits, tenant };
    const session = new RemoteSession(this.#connections, setup, () => {
      this.#sessions.delete(session);
    });
    this.#sessions.add(session);
    return session;
  }

  async holdRun(journal: string, request: ResumeRequest): Promise<HeldRun> {
    await using undo = new AsyncDisposableStack();
    const session = undo.adopt(this.openSession("raw"), (opened) => opened.close());
    const standing = await session.hold({ type: "hold", journal, ...request });
    undo.move();
    return {
      standing,
      async open(limits, resolutions) {
        await session.resume(checkCellLimits(limits), resolutions);
        return session;
      },
      [Symbol.asyncDispose]: () => session.close(),
    };
  }

  close(): Promise<void> {
    this.#closing ??= Promise.all([...this.#sessions].map((session) => session.close())).then(() =>
      this.#connections.close(),
    );
    return this.#closing;
  }
}

export async function connectRemote(target: HostAddress, credentials: Credentials = {}) {
  const dial = dialerOf(target, credentials);
  return new RemoteHost(new Connections(dial, await dial()));
}
