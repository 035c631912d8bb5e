// Stands in for tr46, of which whatwg-url calls one function.
import type toRealASCII from "../idna.js";

type ToASCII = typeof toRealASCII;

let load: () => ToASCII;
let loaded: ToASCII | undefined;

export function loadIdnaWith(loader: () => ToASCII): void {
  load = loader;
}

export const toASCII: ToASCII = (domain, options) => (loaded ??= load())(domain, options);
