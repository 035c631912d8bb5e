// What the kernel says that a process holds. One that has ended holds nothing.
import * as fs from "node:fs";

function unlessGone(read, otherwise) {
  try {
    return read();
  } catch (error) {
    if (["ENOENT", "ESRCH", "EIO"].includes(error.code)) return otherwise;
    throw error;
  }
}

/** What each descriptor leads to, by its number. */
export function descriptorsOf(pid) {
  const entries = unlessGone(() => fs.readdirSync(`/proc/${pid}/fd`), []).flatMap((number) =>
    unlessGone(() => [[number, fs.readlinkSync(`/proc/${pid}/fd/${number}`)]], []),
  );
  return Object.fromEntries(entries);
}

/** Each mapping's addresses, its mode such as "rw-p", and how much of it is in memory or swap. */
export function mappingsOf(pid) {
  const text = unlessGone(() => fs.readFileSync(`/proc/${pid}/smaps`, "utf8"), "");
  const mappings = text.matchAll(/^(\w+)-(\w+) (\S{4}) .*?^Anonymous: +(\d+).*?^Swap: +(\d+)/gms);
  return Array.from(mappings, ([, from, to, mode, anonymous, swapped]) => ({
    from: BigInt(`0x${from}`),
    to: BigInt(`0x${to}`),
    mode,
    isWritten: Number(anonymous) + Number(swapped) > 0,
  }));
}

const CHUNK = Buffer.alloc(2 ** 22);
const OVERLAP = 256;

/** Those of these short ASCII texts that are anywhere in the memory that the process has written. */
export function textsHeldBy(pid, texts) {
  const found = new Set();
  unlessGone(() => {
    const memory = fs.openSync(`/proc/${pid}/mem`, "r");
    using _closing = { [Symbol.dispose]: () => fs.closeSync(memory) };
    for (const { from, to } of mappingsOf(pid).filter(({ isWritten }) => isWritten)) {
      for (let at = from; at < to; at += BigInt(CHUNK.length - OVERLAP)) {
        const size = Math.min(CHUNK.length, Number(to - at));
        const bytes = CHUNK.subarray(0, fs.readSync(memory, CHUNK, 0, size, at));
        for (const text of texts) if (bytes.includes(text)) found.add(text);
      }
    }
  });
  return texts.filter((text) => found.has(text));
}
