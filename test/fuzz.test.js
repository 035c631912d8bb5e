// A quick, repeatable run. `npm run fuzz` gives the same properties fresh seeds and more time.
import * as fc from "fast-check";
import { properties } from "./fuzz/properties.js";

describe("a fuzzed parser agrees with its oracle", function () {
  this.timeout(60_000); // The first run compiles C++.
  for (const [name, property] of Object.entries(properties)) {
    it(name, () => fc.assert(property, { seed: 1, numRuns: 1000 }));
  }
});
