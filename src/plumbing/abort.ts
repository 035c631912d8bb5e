/** Rejects with the signal's reason as soon as it aborts. `undo` then gets whatever the work still gives. */
export function unlessAborted<Value>(
  work: Promise<Value>,
  signal: AbortSignal | undefined,
  undo: (late: Value) => unknown = () => {},
): Promise<Value> {
  if (!signal) return work;
  const { promise, resolve, reject } = Promise.withResolvers<Value>();
  const abort = () => reject(signal.reason);
  if (signal.aborted) abort();
  signal.addEventListener("abort", abort);
  void work
    .then((value) => (signal.aborted ? undo(value) : resolve(value)))
    .catch(reject)
    .finally(() => signal.removeEventListener("abort", abort));
  return promise;
}
