/** Each line of a stream. One that is too long gives `null` as soon as it is, and is then skipped. */
export async function* linesOf(
  stream: AsyncIterable<Buffer>,
  maxBytes: number,
): AsyncGenerator<string | null> {
  let parts: Buffer[] = [];
  let length = 0;
  for await (let chunk of stream) {
    while (chunk.length > 0) {
      const end = chunk.indexOf("\n") + 1;
      const part = chunk.subarray(0, end || chunk.length);
      chunk = chunk.subarray(part.length);
      const didFit = length <= maxBytes;
      length += part.length;
      if (length <= maxBytes) parts.push(part);
      else if (didFit) yield null;
      if (end === 0) break;
      if (length <= maxBytes) yield Buffer.concat(parts).toString();
      parts = [];
      length = 0;
    }
  }
}
