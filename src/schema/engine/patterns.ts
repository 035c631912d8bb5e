// The regular expressions of a schema.

/** An escape, a class, or any other character. */
const TOKEN = /\\[pPu]\{[^}]*\}|\\.|\[(?:\\.|[^\]\\])*\]|\{\d+(?:,\d*)?\}|./gsu;
const IN_CLASS = /\\[pP]\{[^}]*\}|\\.|./gsu;
const STANDS_FOR_MANY = /^\\([dDsSwW]|[pP]\{)/;

const inHex = (character: string): string => `\\u{${character.codePointAt(0)?.toString(16)}}`;
const plainEscape = (token: string): string =>
  /^\\[^\dA-Za-z]$/su.test(token) ? inHex(token.slice(1)) : token;

function strictClass(token: string): string {
  const parts = token.slice(1, -1).match(IN_CLASS) ?? [];
  const isMany = (index: number) => STANDS_FOR_MANY.test(parts[index] ?? "");
  const strict = parts.map((part, index) =>
    part === "-" && (isMany(index - 1) || isMany(index + 1)) ? inHex(part) : plainEscape(part),
  );
  return `[${strict.join("")}]`;
}

/**
 * JSON Schema needs the `u` flag, which forbids some harmless ways to write punctuation, as in
 * `[\w-.]` and `\_`. An escaped letter that JavaScript lacks, such as `\A`, stays an error.
 */
export function withStrictSyntax(pattern: string): string {
  try {
    return RegExp(pattern, "u") && pattern;
  } catch {
    return pattern.replace(TOKEN, (token) => {
      if (token.length > 1) return token[0] === "[" ? strictClass(token) : plainEscape(token);
      return "{}]".includes(token) ? inHex(token) : token;
    });
  }
}

/** Gives the most characters that a match can look at in a text of some length. It errs high. */
export function costOf(pattern: string): (length: number) => number {
  const tokens = pattern.match(TOKEN) ?? [];
  const isAnchored = pattern.startsWith("^") && !pattern.includes("|");
  let [ways, power] = [1, isAnchored ? 1 : 2];
  /** For each open group, whether it can match in more than one way. */
  const groups = [false];
  let isAfterChoice = false;
  for (const [index, token] of tokens.entries()) {
    const repeats = /^([*+]|\{\d+,\d*\})$/.test(token);
    const isOption = token === "|" || (token === "?" && tokens[index - 1] !== "(");
    if (isAfterChoice && (repeats || /^\{\d/.test(token))) return () => Infinity;
    if (/^\\[1-9k]/.test(token)) return () => Infinity;
    if (repeats) power++;
    if (isOption) ways *= 2;
    if (repeats || isOption) groups.fill(true);
    if (token === "(") groups.push(false);
    isAfterChoice = token === ")" && groups.pop() === true;
  }
  return (length) => ways * (length + 1) ** power;
}
