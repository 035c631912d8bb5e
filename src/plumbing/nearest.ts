const MAX_COMPARED_LENGTH = 64;

const simplified = (name: string): string =>
  name
    .slice(0, MAX_COMPARED_LENGTH)
    .toLowerCase()
    .replace(/[_\s-]/g, "");

/** Damerau's, but it costs little to go on past the end of `typed`, as in "max" for "maximum". */
function distance(typed: string, name: string): number {
  let row = Array.from({ length: name.length + 1 }, (_, index) => index);
  let before: number[] = [];
  for (let at = 0; at < typed.length; at++) {
    const next = [at + 1];
    for (let index = 0; index < name.length; index++) {
      const replaced = (row[index] ?? 0) + Number(typed[at] !== name[index]);
      const isSwap = typed[at] === name[index - 1] && typed[at - 1] === name[index];
      const swapped = isSwap ? (before[index - 1] ?? 0) + 1 : Infinity;
      next.push(Math.min(replaced, swapped, (row[index + 1] ?? 0) + 1, (next[index] ?? 0) + 1));
    }
    [before, row] = [row, next];
  }
  return Math.min(...row.map((cost, index) => cost + (name.length - index) / 4));
}

/** The name that was most likely meant. Case and separators make no difference. */
export function nearest(typed: string, names: Iterable<string>): string | undefined {
  let best: { name: string; cost: number } | undefined;
  for (const name of names) {
    const cost = distance(simplified(typed), simplified(name));
    if (!best || cost < best.cost) best = { name, cost };
  }
  return best?.name;
}

const MOST_SUGGESTED = 3;

/** A sentence that suggests a few names. A prefix that ends in `__` may have been left out. */
export function nearestNames(typed: string, names: string[]): string {
  if (names.length === 0) return "There are none";
  const word = simplified(typed);
  const costOf = (name: string) =>
    Math.min(
      ...[name, name.split("__").at(-1) ?? ""].map((each) => distance(word, simplified(each))),
    );
  const best = names
    .map((name) => ({ name, cost: costOf(name) }))
    .toSorted((a, b) => a.cost - b.cost)
    .slice(0, MOST_SUGGESTED);
  return `The nearest ${best.length > 1 ? "are" : "is"} ${best.map(({ name }) => name).join(", ")}`;
}

/** The nearest name, if `typed` is within one slip of it for every five letters. */
export function nearMiss(typed: string, names: Iterable<string>): string | undefined {
  const [word, name] = [simplified(typed), nearest(typed, names)];
  return name && distance(word, simplified(name)) <= Math.max(1, word.length / 5)
    ? name
    : undefined;
}
