// npm's install step in an installed package: compiles the addon unless a prebuild loads.
import { addon } from "../dist/addon/addon.js";
import { compileAddon } from "./compile-addon.js";

try {
  addon();
} catch {
  console.error("No prebuilt addon fits. Compiling it needs Python 3, make and a C++20 compiler.");
  compileAddon();
}
