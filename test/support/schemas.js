import { readFileSync } from "node:fs";
import { Ajv2020 } from "ajv/dist/2020.js";

/** Ajv's validator for one of the published schemas, or for one of its definitions. */
export function compileSchema(name, definition) {
  const ajv = new Ajv2020({ strict: true });
  for (const each of new Set([name, "attestation"])) {
    const url = new URL(`../../schema/${each}.schema.json`, import.meta.url);
    ajv.addSchema(JSON.parse(readFileSync(url, "utf8")), `${each}.schema.json`);
  }
  return ajv.getSchema(`${name}.schema.json${definition ? `#/$defs/${definition}` : ""}`);
}
