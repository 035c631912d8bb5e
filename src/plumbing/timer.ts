export const LONGEST_NODE_DELAY_MS = 2 ** 31 - 1;

/** `setTimeout` for any delay: Node's own fires at once past 2^31 ms. Returns its canceller. */
export function startTimer(delayMs: number, callback: () => void): () => void {
  if (delayMs === Infinity) return () => {};
  let timer: NodeJS.Timeout;
  const arm = (leftMs: number): void => {
    timer =
      leftMs > LONGEST_NODE_DELAY_MS
        ? setTimeout(arm, LONGEST_NODE_DELAY_MS, leftMs - LONGEST_NODE_DELAY_MS)
        : setTimeout(callback, leftMs);
  };
  arm(Math.max(delayMs, 0));
  return () => clearTimeout(timer);
}

/** A deadline that first lets the event loop read what is waiting. Returns its canceller. */
export function afterPendingInput(delayMs: number, callback: () => void): () => void {
  let immediate: NodeJS.Immediate | undefined;
  const timer = setTimeout(() => (immediate = setImmediate(callback)), delayMs).unref();
  return () => {
    clearTimeout(timer);
    clearImmediate(immediate);
  };
}
