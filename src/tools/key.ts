/** The property of `tools` under which a program finds the tool of this name. */
export function toolKey(name: string): string {
  return name.replace(/^\d|[^\w$]/gu, "_") || "_";
}

/** Whether the key still shows which tool is meant. All names of four Chinese letters have one key. */
export const hasTellingKey = (name: string): boolean => /^[\0-~]*$/.test(name);

/** The same for one call on every resume of its run, and for no other call. */
export const idempotencyKey = (prefix: string, callId: number): string => `${prefix}-${callId}`;
