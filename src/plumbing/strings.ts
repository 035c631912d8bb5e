// V8 makes a slice of 13 or more characters a view, which keeps the whole of its source in memory.

/** The same text in memory of its own: V8 copies a concatenation before it slices it. */
export const ownCopy = (text: string): string => ` ${text}`.slice(1);

/** A slice that is fit to keep: it holds at most twice its own size. */
export function ownSlice(text: string, start: number, end = text.length): string {
  const slice = text.slice(start, end);
  return slice.length * 2 < text.length ? ownCopy(slice) : slice;
}
