// Compiles the template's code in full. Otherwise every fork would compile the worker's functions
// again, for a tenth of its cost. main.ts turns the flag back.
process.getBuiltinModule("node:v8").setFlagsFromString("--no-lazy");
module.require("./main.cjs");
