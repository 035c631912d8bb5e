import type { Readable, Writable } from "node:stream";
import { batchWrites, pauseWhileBackedUp, whenDrained } from "../../plumbing/back-pressure.js";
import { ProtocolError } from "../../protocol/errors.js";
import { frameSplitter } from "../../protocol/framing.js";
import type { Service } from "../service.js";
import { FramedConnection, type FramedOptions } from "./connection.js";

/** Serves one connection to its end. Rejects if the client breaks the protocol. */
export async function serveFramed(
  service: Service,
  input: Readable,
  output: Writable,
  options: FramedOptions,
): Promise<void> {
  const write = (frame: Buffer): void => {
    batchWrites(output);
    output.write(frame);
    pauseWhileBackedUp(output, input);
  };
  const connection = new FramedConnection(
    service,
    { write, drained: () => whenDrained(output) },
    options,
  );
  const splitter = frameSplitter((frame) => connection.receive(frame));
  try {
    await new Promise<void>((resolve, reject) => {
      input.on("data", (chunk: Buffer) => {
        try {
          splitter.push(chunk);
          if (connection.isClosed) resolve();
        } catch (error) {
          connection.close();
          reject(error);
        }
      });
      input.on("end", () =>
        splitter.isBetweenFrames ? resolve() : reject(new ProtocolError("early eof")),
      );
      input.on("error", reject).resume();
      output.on("error", () => resolve());
    });
  } finally {
    connection.close();
  }
}
