import * as fc from "fast-check";
import { importPath } from "../fuzz/program.js";

describe("the resolver of imports", () => {
  it("agrees with Node's URL parser", () => fc.assert(importPath, { seed: 1, numRuns: 1000 }));
});
