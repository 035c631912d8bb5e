/// <reference lib="esnext.disposable" preserve="true" />
// `sealrun/client`: the runtime's sessions, on a host in another process.
import "../plumbing/require-node.js";
import type { Mode } from "../backend/backend.js";
import { refuseUnknownOptions } from "../plumbing/schema.js";
import { createRunner, type Runner, type SessionOptions, splitOptions } from "../runner/runner.js";
import {
  type AttestedResult,
  UserSession,
  type RawSession,
  type ReferenceSession,
  type RunResult,
} from "../session/session.js";
import { checkHooks, TOOL_HOOKS, type ToolHooks, type Tools } from "../tools/tools.js";
import type { HostAddress } from "./dial.js";
import { connectRemote } from "./remote-host.js";
import type { TlsOptions } from "./wire.js";

export { SealrunError } from "../contract/errors.js";
export type { HostCommand, HostAddress } from "./dial.js";
export type { TlsOptions };

export interface ConnectOptions extends ToolHooks {
  /** The bearer token of a listening host. */
  token?: string | undefined;
  /** For a URL with TLS. */
  tls?: TlsOptions | undefined;
  /** The tools of every cell, unless its session or its own options give others. */
  tools?: Tools | undefined;
}

export type HostSessionOptions = SessionOptions;

/** Closing it ends a host that `connect` started. */
export interface Host extends Runner {
  openSession(options?: HostSessionOptions): ReferenceSession;
  openRawSession(options?: HostSessionOptions): RawSession;
}

/** Connects to a host, or starts one, and asks which contract versions it serves. */
export async function connect(
  target: HostAddress,
  connectOptions: ConnectOptions = {},
): Promise<Host> {
  refuseUnknownOptions(connectOptions, ["token", "tls", "tools", ...TOOL_HOOKS]);
  const { token, tls, tools = {} } = connectOptions;
  const own = { tools, hooks: [checkHooks(connectOptions)] };
  const remote = await connectRemote(target, { token, tls });

  function open<Result extends RunResult>(mode: Mode, options?: HostSessionOptions) {
    const given = splitOptions(own, options);
    return new UserSession<Result>(remote.openSession(mode, given.setup), given.tools, given.hooks);
  }

  return {
    ...createRunner(remote, own),
    openSession: (options) => open<AttestedResult>("reference", options),
    openRawSession: (options) => open("raw", options),
  };
}
