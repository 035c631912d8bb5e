/// <reference lib="esnext.disposable" preserve="true" />
// `sealrun/client`: the runtime's sessions, on a host in another process.
import "../plumbing/require-node.js";
import type { CodeResult } from "../code/result.js";
import { refuseUnknownOptions } from "../plumbing/schema.js";
import { wellFormedJson } from "../protocol/well-formed.js";
import type { Reference } from "../seal/reference.js";
import type { CellOptions } from "../session/cell-callbacks.js";
import {
  type AttestedResult,
  UserSession,
  type RawSession,
  type ReferenceSession,
  RUN_OPTIONS,
  type RunOptions,
  type RunResult,
} from "../session/session.js";
import {
  checkHooks,
  describeTools,
  TOOL_HOOKS,
  type ToolHooks,
  type Tools,
} from "../tools/tools.js";
import { storedJson } from "../values/values.js";
import { connectRemote, type HostAddress } from "./remote-host.js";
import type { TlsOptions } from "./wire.js";

export { SealrunError } from "../contract/errors.js";
export type { HostCommand, HostAddress } from "./remote-host.js";
export type { TlsOptions };

export interface ConnectOptions extends ToolHooks {
  /** The bearer token of a listening host. */
  token?: string | undefined;
  /** For a URL with TLS. */
  tls?: TlsOptions | undefined;
  /** The tools of every cell, unless its session or its own options give others. */
  tools?: Tools | undefined;
}

export interface HostSessionOptions extends ToolHooks {
  tools?: Tools | undefined;
  /** The store's first entries. */
  store?: Readonly<Record<string, unknown>> | undefined;
}

export interface Host extends AsyncDisposable {
  /** Runs a reference, or its JSON text, in a session of its own. A refusal is a result too. */
  run(
    reference: Reference | string,
    options?: HostSessionOptions & RunOptions,
  ): Promise<AttestedResult>;
  /** Runs source text in a session of its own. Nothing is attested. */
  runRaw(source: string, options?: RunOptions): Promise<RunResult>;
  /** Runs a model's text in a session of its own. A host without it rejects as `unavailable`. */
  runCode(code: string, options?: CellOptions): Promise<CodeResult>;
  /** TypeScript declarations of the connection's tools, or of others, for a model's prompt. */
  describeTools(tools?: Tools): string;
  openSession(options?: HostSessionOptions): ReferenceSession;
  openRawSession(options?: Omit<HostSessionOptions, "store">): RawSession;
  /** Terminates every cell and disconnects. A host that `connect` started exits. */
  close(): Promise<void>;
}

function storeJson(store: HostSessionOptions["store"] = {}): string | undefined {
  const entries = Object.entries(store).map(
    ([key, value]) => `${JSON.stringify(key)}:${storedJson(value, key)}`,
  );
  return entries.length === 0 ? undefined : wellFormedJson(`{${entries.join(",")}}`);
}

/** Connects to a host, or starts one, and asks which contract versions it serves. */
export async function connect(
  target: HostAddress,
  connectOptions: ConnectOptions = {},
): Promise<Host> {
  refuseUnknownOptions(connectOptions, ["token", "tls", "tools", ...TOOL_HOOKS]);
  const { token, tls, tools = {} } = connectOptions;
  const ownHooks = checkHooks(connectOptions);
  const remote = await connectRemote(target, { token, tls });

  function openSession(options: HostSessionOptions = {}): ReferenceSession {
    refuseUnknownOptions(options, ["tools", "store", ...TOOL_HOOKS]);
    const hooks = [ownHooks, checkHooks(options)];
    const backend = remote.openSession("reference", storeJson(options.store));
    return new UserSession<AttestedResult>(backend, options.tools ?? tools, hooks);
  }

  function openRawSession(options: Omit<HostSessionOptions, "store"> = {}): RawSession {
    refuseUnknownOptions(options, ["tools", ...TOOL_HOOKS]);
    const hooks = [ownHooks, checkHooks(options)];
    return new UserSession(remote.openSession("raw"), options.tools ?? tools, hooks);
  }

  return {
    async run(reference, { store, ...options } = {}) {
      refuseUnknownOptions(options, [...RUN_OPTIONS, "store"]);
      await using session = openSession({ store });
      return await session.run(reference, options);
    },
    async runRaw(source, options) {
      await using session = openRawSession();
      return await session.run(source, options);
    },
    async runCode(code, options) {
      await using session = openRawSession();
      return await session.runCode(code, options);
    },
    describeTools: (described = tools) => describeTools(described),
    openSession,
    openRawSession,
    close: () => remote.close(),
    [Symbol.asyncDispose]: () => remote.close(),
  };
}
