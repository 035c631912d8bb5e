import { Duplex, type Readable, type Writable } from "node:stream";
import { whenDrained } from "../../plumbing/back-pressure.js";

/**
 * Two pipes as the one socket that node:http2 wants. It writes a reply's frames one by one, and each
 * write wakes the client, so those of one turn of the event loop leave together.
 */
export function joinPipes(input: Readable, output: Writable): Duplex {
  const socket = new Duplex({
    read: () => void input.resume(),
    writev(writes, done) {
      if (output.writableCorked === 0) {
        output.cork();
        setImmediate(() => output.uncork());
      }
      for (const { chunk } of writes) output.write(chunk);
      const drained = whenDrained(output);
      if (drained) void drained.then(() => done());
      else done();
    },
  });
  input.on("data", (chunk: Buffer) => socket.push(chunk) || input.pause());
  for (const pipe of [input, output]) pipe.on("error", (error: Error) => socket.destroy(error));
  return socket;
}
