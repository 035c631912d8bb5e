// Codex's configuration, in files and in `-c KEY=VALUE` overrides.
import { existsSync, readFileSync } from "node:fs";
import { parse, stringify } from "smol-toml";
import { messageOf } from "../../contract/errors.js";
import { orElse } from "../../plumbing/or-else.js";
import { isRecord } from "../../plumbing/schema.js";
import { unusable } from "../errors.js";

/** Integers and floats stay apart, since Codex tells them apart. */
const EXACT = { integersAsBigInt: true };

export type Table = Record<string, unknown>;

export const isTable = isRecord;

export const tableOf = (value: unknown): Table => (isTable(value) ? value : {});

/** As Codex lays one configuration over another. */
export function merge(base: unknown, over: unknown): unknown {
  if (!isTable(base) || !isTable(over)) return over;
  const entries = Object.entries(over).map(([key, value]) => [key, merge(base[key], value)]);
  return { ...base, ...Object.fromEntries(entries) };
}

/** A missing file is empty. */
export function readToml(path: string): Table {
  try {
    if (!existsSync(path)) return {};
    return parse(new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path)), EXACT);
  } catch (error) {
    throw unusable(`${path}: ${messageOf(error)}`);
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
  const value = orElse<unknown>(() => parse(`value = ${written}`, EXACT).value, written);
  const layer = key.split(".").reduceRight((inner, name) => ({ [name]: inner }), value);
  return { key, value, layer: tableOf(layer) };
}
