// Damaged JSON texts, and what `JSON.parse` makes of them.
import * as fc from "fast-check";

const SPLINTERS = [
  Array.from('"\\/{}[],:.-+eE019af \t\n\0\u00a0\ufeff😀'),
  ["", "\\ud800", "\\udc00", "\\u0041", "\\u0000", "\\\\", "..", "null", '"a":1,"a":2,'],
  ['"version":"2",', '"uid":0,', '"p\\u0061th":"a",', '"id":1,', '"__proto__":{},'],
].flat();

/** Valid texts with a few small edits, which reach far deeper into a parser than noise does. */
export function damaged(texts) {
  const edit = fc.tuple(fc.noBias(fc.nat()), fc.nat(2), fc.constantFrom(...SPLINTERS));
  return fc.tuple(texts, fc.array(edit, { maxLength: 2 })).map(([text, edits]) => {
    for (const [position, cut, splinter] of edits) {
      const at = position % (text.length + 1);
      text = text.slice(0, at) + splinter + text.slice(at + cut);
    }
    return text.toWellFormed(); // It arrives as UTF-8.
  });
}

export const asText = (values) => values.map((value) => JSON.stringify(value));
export const isObject = (value) => typeof value === "object" && value !== null;
const STRING = /"(?:[^"\\]|\\.)*"/g;

export function keysWithin(value) {
  if (!isObject(value)) return [];
  const own = Array.isArray(value) ? [] : Object.keys(value);
  return [...own, ...Object.values(value).flatMap(keysWithin)];
}

/** Undefined unless the text is JSON. A key was repeated if there are more colons than keys. */
export function study(text) {
  let value;
  try {
    value = JSON.parse(text);
  } catch {
    return undefined;
  }
  const keys = keysWithin(value);
  const repeats = text.replaceAll(STRING, "").split(":").length - 1 > keys.length;
  const isUnicode = (text.match(STRING) ?? []).every((each) => JSON.parse(each).isWellFormed());
  return { value, keys, repeats, isUnicode };
}
