// Cloudflare's own function for this is exported only from an entry that does not load on Node.

const RESERVED_WORDS = new Set(
  `abstract arguments await boolean break byte case catch char class const continue debugger default
  delete do double else enum eval export extends false final finally float for function goto if
  implements import in instanceof int interface let long native new null package private protected
  public return short static super switch synchronized this throw throws transient true try typeof
  undefined var void volatile while with yield`.split(/\s+/),
);

/** The name under which Cloudflare declares a tool to the model. */
export function declaredName(toolName: string): string {
  const name = toolName.replace(/[-.\s]/g, "_").replace(/[^\w$]/g, "");
  if (!/^\D/.test(name)) return `_${name}`;
  return RESERVED_WORDS.has(name) ? `${name}_` : name;
}
