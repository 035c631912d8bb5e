/** Totals since the runtime was made. A refused reference changes none of them. */
export interface Counters {
  isolatesClaimed: number;
  parses: number;
  /** Calls that reached a tool. */
  toolCalls: number;
}
