// A quick, repeatable run. `npm run fuzz` gives the same properties fresh seeds and more time.
import * as fc from "fast-check";
import { properties } from "../fuzz/properties.js";

describe("a fuzzed parser agrees with its oracle", () => {
  // test/native/imports.integration.js has the one that compiles C++.
  const { importPath: _native, ...others } = properties;
  for (const [name, property] of Object.entries(others)) {
    it(name, () => fc.assert(property, { seed: 1, numRuns: 1000 }));
  }
});
