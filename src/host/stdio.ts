import { isHttp2Preface, peekFirstBytes } from "./peek.js";
import { OPERATOR, type Service } from "./service.js";

/**
 * Serves the process that started this one, until it closes stdin. Whoever holds the pipes may use
 * references. Unless told the protocol, it waits for the client's first bytes to show it.
 */
export async function serveStdio(
  service: Service,
  isGrpc: boolean,
  sendDuration: boolean,
): Promise<void> {
  const { stdin, stdout } = process;
  if (!isGrpc) {
    const bytes = await peekFirstBytes(stdin);
    if (!bytes) return;
    if (!isHttp2Preface(bytes)) {
      const { serveFramed } = await import("./framed/streams.js");
      return serveFramed(service, stdin, stdout, { client: OPERATOR, sendDuration });
    }
  }
  const { serveGrpc } = await import("./grpc/server.js");
  return serveGrpc(service, stdin, stdout);
}
