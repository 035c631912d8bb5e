const ESCAPE = /\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|.)/gi;

/** Hosts refuse the lone surrogates that `JSON.stringify` writes as escapes. */
export function wellFormedJson(json: string): string {
  if (!/\\ud[89a-f]/i.test(json)) return json;
  return json.replace(ESCAPE, (escape, lone) => (lone ? "\\ufffd" : escape));
}
