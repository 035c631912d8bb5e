/** The property of `tools` under which a program finds the tool of this name. */
export function toolKey(name: string): string {
  return name.replace(/^\d|[^\w$]/gu, "_") || "_";
}
