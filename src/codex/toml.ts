// Codex's configuration, in files and in `-c KEY=VALUE` overrides.
import { existsSync, readFileSync } from "node:fs";
import { parse, stringify } from "smol-toml";
import { messageOf, SealrunError } from "../contract/errors.js";
import { isRecord } from "../plumbing/schema.js";

export type Table = Record<string, unknown>;

export const isTable = isRecord;

/** A missing file is empty. Integers and floats stay apart, since Codex tells them apart. */
export function readToml(path: string): Table {
  try {
    if (!existsSync(path)) return {};
    return parse(new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path)), {
      integersAsBigInt: true,
    });
  } catch (error) {
    throw new SealrunError("invalid_settings", `${path}: ${messageOf(error)}`);
  }
}

export function toToml(table: Table): string {
  return stringify(table, { numbersAsFloat: true });
}

export function override(key: string, value: string | boolean | bigint | Table): string {
  return `${key}=${inline(value)}`;
}

function inline(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(inline).join(", ")}]`;
  if (!isTable(value)) return toToml({ value }).trim().slice("value = ".length);
  const pairs = Object.entries(value).map(([key, each]) => `${inline(key)} = ${inline(each)}`);
  return `{ ${pairs.join(", ")} }`;
}

/** As Codex reads one: the key splits at dots, and a value that is not TOML is a string. */
export function parseOverride(text: string): { key: string; value: unknown; layer: Table } {
  const [key = "", written = ""] = text.split(/=(.*)/s).map((part) => part.trim());
  let value: unknown;
  try {
    ({ value } = parse(`value = ${written}`, { integersAsBigInt: true }));
  } catch {
    value = written;
  }
  const layer = key.split(".").reduceRight((inner, name) => ({ [name]: inner }), value);
  return { key, value, layer: isTable(layer) ? layer : {} };
}
