import type { Service } from "./service.js";

/** Whoever is at the other end of one connection. Each method takes an Authorization header. */
export interface Caller {
  readonly service: Service;
  /** Whether it may be served at all. The first yes ends the connection's handshake. */
  admit(authorization: string | undefined): boolean;
  /** See `HostSetup`. Only a client that has one may use references. */
  clientOf(authorization: string | undefined): string | undefined;
}

/** A caller on a listener, which also answers plain HTTP and keeps a log. */
export interface NetworkCaller extends Caller {
  readonly readiness: ReadinessSource;
  /** Whether its credentials would do for `admit`. */
  isAllowed(authorization: string | undefined): boolean;
  isAdmitted(): boolean;
  /** Undefined for a request that is not for an endpoint. */
  endpoint(request: PlainRequest): Promise<PlainReply> | undefined;
  failed(error: unknown): void;
}

export interface ReadinessSource {
  check(): Promise<boolean>;
  /** Gives the present answer and then each change, until the function that it returns is called. */
  watch(watcher: (isReady: boolean) => void): () => void;
}

export interface PlainRequest {
  method?: string | undefined;
  url?: string | undefined;
  headers: { origin?: string | undefined; authorization?: string | undefined };
}

export interface PlainReply {
  status: number;
  headers?: Record<string, string>;
  body?: string;
}
