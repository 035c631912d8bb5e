// Where the lines break between the entries of an object.
import { LINE_WIDTH, widthOf } from "./text.js";

export const MOST_ITEMS = 100;
const MOST_COLUMNS = 12;
const SEPARATOR = ", ";

const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0);

/** Arranges many short items in a block that looks roughly square. Returns its rows. */
export function inColumns(entries: string[], indent: number, alignsRight: boolean): string[] {
  const items = entries.length > MOST_ITEMS ? entries.slice(0, -1) : entries;
  const widths = items.map((item) => widthOf(item) + SEPARATOR.length);
  const widest = widths.reduce((most, width) => Math.max(most, width));
  const total = sum(widths);
  if (widest * 3 + indent >= LINE_WIDTH || (total / widest <= 5 && widest > 8)) return entries;
  const typical = Math.max(widest - 3 - Math.sqrt(widest - total / entries.length), 1);
  const columns = Math.min(
    Math.round(Math.sqrt(2.5 * typical * items.length) / typical),
    Math.floor((LINE_WIDTH - indent) / widest),
    MOST_COLUMNS,
  );
  if (columns <= 1) return entries;

  const room: number[] = [];
  for (const [index, width] of widths.entries()) {
    room[index % columns] = Math.max(room[index % columns] ?? 0, width);
  }
  const rows: string[] = [];
  for (let start = 0; start < items.length; start += columns) {
    const cells = items.slice(start, start + columns).map((item, column, row) => {
      const gap = " ".repeat((room[column] ?? 0) - (widths[start + column] ?? 0));
      if (column === row.length - 1) return alignsRight ? gap + item : item;
      return alignsRight ? gap + item + SEPARATOR : item + SEPARATOR + gap;
    });
    rows.push(cells.join(""));
  }
  return [...rows, ...entries.slice(items.length)];
}

/** `used` is what the line holds besides the entries. */
export function fitsOneLine(entries: string[], used: number, width: number): boolean {
  const length = sum(entries.map((entry) => entry.length + SEPARATOR.length));
  return used + length + 10 <= width && !entries.some((entry) => entry.includes("\n"));
}
