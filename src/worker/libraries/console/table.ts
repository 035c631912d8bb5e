// What `console.table` draws.
import { inspect } from "./inspect.js";
import { widthOf } from "./text.js";

type Column = [heading: string, cells: (string | undefined)[]];

const isObject = (value: unknown): value is object => Object(value) === value;

function cellOf(value: unknown): string {
  const isLarge = isObject(value) && !Array.isArray(value) && Object.keys(value).length > 2;
  return inspect(value, { depth: isLarge ? -1 : 0, breakLength: Infinity }).replace(/\n\s*/g, " ");
}

function columnsOf(data: object, chosen: unknown): Column[] {
  if (data instanceof Map || data instanceof Set) {
    const index: Column = ["(iteration index)", Array.from(data.keys(), (_, row) => String(row))];
    const values: Column = ["Values", Array.from(data.values(), cellOf)];
    return data instanceof Set
      ? [index, values]
      : [index, ["Key", Array.from(data.keys(), cellOf)], values];
  }
  const names = Array.isArray(chosen) ? chosen.map(String) : undefined;
  const fields: Record<string, Column[1]> = Object.create(null);
  const values: Column[1] = [];
  for (const [row, item] of Object.values(data).entries()) {
    if (!names && !isObject(item)) values[row] = cellOf(item);
    for (const name of names ?? (isObject(item) ? Object.keys(item) : [])) {
      const has = isObject(item) && Object.hasOwn(item, name);
      (fields[name] ??= [])[row] = has ? cellOf(Reflect.get(item, name)) : "";
    }
  }
  const columns: Column[] = [["(index)", Object.keys(data)], ...Object.entries(fields)];
  return values.length > 0 ? [...columns, ["Values", values]] : columns;
}

export function drawTable(data: object, chosen: unknown): string {
  const columns = columnsOf(data, chosen).map(([heading, cells]) => {
    const texts = [heading, ...cells];
    return { texts, width: texts.reduce((most, text) => Math.max(most, widthOf(text ?? "")), 0) };
  });
  const rule = (left: string, middle: string, right: string): string =>
    left + columns.map(({ width }) => "─".repeat(width + 2)).join(middle) + right;
  const [headings, ...rows] = (columns[0]?.texts ?? []).map((_, row) => {
    const cells = columns.map(({ texts, width }) => {
      const text = texts[row] ?? "";
      return text + " ".repeat(width - widthOf(text));
    });
    return `│ ${cells.join(" │ ")} │`;
  });
  return [rule("┌", "┬", "┐"), headings, rule("├", "┼", "┤"), ...rows, rule("└", "┴", "┘")].join(
    "\n",
  );
}
