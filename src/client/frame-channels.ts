// The two carriers of framed JSON.
import { once } from "node:events";
import { ProtocolError } from "../protocol/errors.js";
import { frameSplitter, MAX_MESSAGE_BYTES, PREFIX_BYTES } from "../protocol/framing.js";
import { startHost } from "./child-host.js";
import { bearer, type Command, CONNECT_MS, type Credentials, KEEPALIVE_MS } from "./wire.js";

export interface FrameListener {
  receive(frame: Buffer): void;
  lose(cause: unknown): void;
}

export interface FrameChannel {
  send(frame: Buffer): void;
  close(): Promise<void>;
}

export type Dial = (listener: FrameListener) => Promise<FrameChannel>;

export async function dialStdio(command: Command, listener: FrameListener): Promise<FrameChannel> {
  const host = await startHost(command);
  const splitter = frameSplitter((frame) => listener.receive(frame));
  host.stdout.on("data", (chunk: Buffer) => {
    try {
      splitter.push(chunk);
    } catch (error) {
      host.stdout.destroy();
      listener.lose(error);
    }
  });
  host.stdout.on("error", (error) => listener.lose(error));
  host.stdout.on("close", () => listener.lose(new Error("the host closed its output")));
  return { send: (frame) => void host.stdin.write(frame), close: () => host.stop() };
}

export async function dialWebSocket(
  url: URL,
  { token, tls }: Credentials,
  listener: FrameListener,
): Promise<FrameChannel> {
  const { WebSocket } = await import("ws");
  const socket = new WebSocket(url, {
    ...tls,
    headers: bearer(token),
    handshakeTimeout: CONNECT_MS,
    maxPayload: PREFIX_BYTES + MAX_MESSAGE_BYTES,
    perMessageDeflate: false,
  });
  socket.on("message", (data, isBinary) => {
    if (isBinary && Buffer.isBuffer(data)) listener.receive(data);
    else listener.lose(new ProtocolError("a WebSocket message is not binary"));
  });
  socket.on("upgrade", (response) => response.socket.setKeepAlive(true, KEEPALIVE_MS));
  socket.on("error", (error) => listener.lose(error));
  socket.on("close", () => listener.lose(new Error("the connection closed")));
  await once(socket, "open");
  return { send: (frame) => socket.send(frame), close: async () => socket.terminate() };
}
