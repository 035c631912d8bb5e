import { compile } from "../../stress/compile.js";

const FILES = [
  "test/native/*.{cc,h}",
  "native/seal/{source_file,sealed_buffer}.{cc,h}",
  "native/seal/{descriptor,pause}.h",
];
const FLAGS = ["-Inative/seal", "-DSEALRUN_PAUSE_POINTS", "-U_FORTIFY_SOURCE", "-Wl,--wrap=read"];

/** Returns the path of the native test program. */
export const buildNativeTests = (flags = []) =>
  compile("native-tests", FILES, [...FLAGS, ...flags]);
