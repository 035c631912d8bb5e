// A typed program with a real dependency. Bundle it into one file, review that file, and pin it.
import "sealrun/cell";
import hljs from "highlight.js";

declare global {
  interface SealrunStore {
    query: string | undefined;
  }
}

text(hljs.highlight(load("query") ?? "LIMIT 1000", { language: "sql" }).value);
