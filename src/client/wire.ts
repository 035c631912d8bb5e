// What each protocol gives the client. The rules that they share are in remote-session.ts.
import type { Mode } from "../backend/backend.js";
import type { WireOutcome } from "../protocol/wire-outcome.js";
import type { RemoteCell } from "./remote-cell.js";

/** How long a host may take to greet a new connection. */
export const CONNECT_MS = 30_000;
/** After this much silence, the connection is checked, since a machine can go without a word. */
export const KEEPALIVE_MS = 30_000;
/** How long a host may take to close a session, or to exit. */
export const CLOSE_MS = 5000;

/** The request was turned down, so it had no effect. Any other error leaves that open. */
export class Declined extends Error {}

export interface WireSession {
  /** Tells `cell` all that the host says about it. */
  execute(cell: RemoteCell, yieldMs: number): Promise<WireOutcome>;
  wait(cellId: string, yieldMs: number): Promise<WireOutcome>;
  terminate(cellId: string): Promise<WireOutcome>;
  /** Only if the host `answersQuestions`. */
  ask(json: string): Promise<string>;
  close(): Promise<void>;
}

export interface SessionRequest {
  /** An `unset` session waits for a question to set it up. */
  mode: Mode | "unset";
  storeJson?: string | undefined;
  onLost: (cause: unknown) => void;
}

export interface Connection {
  /** The contract versions that the host serves to this client. */
  readonly versions: readonly string[];
  /** Whether the host has `runCode`. */
  readonly runsCode: boolean;
  readonly givesReceipts: boolean;
  /** Whether it takes tenants, limits, journals and resumes. */
  readonly answersQuestions: boolean;
  readonly isLost: boolean;
  open(request: SessionRequest): Promise<WireSession>;
  close(): Promise<void>;
}

export interface Command {
  command: string;
  args?: readonly string[] | undefined;
}

/** Certificates and a key, in PEM. */
export interface TlsOptions {
  /** The authorities to trust, in place of Node's own. */
  ca?: string | undefined;
  /** The client's own certificate, for a host that asks for one. */
  cert?: string | undefined;
  key?: string | undefined;
}

export interface Credentials {
  token?: string | undefined;
  tls?: TlsOptions | undefined;
}

export function bearer(token: string | undefined): Record<string, string> {
  return token === undefined ? {} : { authorization: `Bearer ${token}` };
}
