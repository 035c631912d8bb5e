import { readFileSync } from "node:fs";
import { Ajv2020 } from "ajv/dist/2020.js";

/** Ajv's validator for one of the published schemas. */
export function compileSchema(name) {
  const url = new URL(`../../schema/${name}.schema.json`, import.meta.url);
  return new Ajv2020({ strict: true }).compile(JSON.parse(readFileSync(url, "utf8")));
}
