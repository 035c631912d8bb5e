import type { WebHost } from "../../guest/web.js";

/** Set before any of this library's classes is handed out. Each cell runs the library afresh. */
export let host: WebHost;

export function setHost(given: WebHost): void {
  host = given;
}
