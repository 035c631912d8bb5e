// A program with a real dependency. Bundle it into one file, review that file, and pin it.
import hljs from "highlight.js";

text(hljs.highlight("LIMIT 1000", { language: "sql" }).value);
