/** Totals since the runtime was made. A refused reference changes none of them. */
export interface Counters {
  isolatesClaimed: number;
  /** A program counts once for each of its files. */
  parses: number;
  /** Calls that reached a tool. */
  toolCalls: number;
}
