// `URL` and `URLSearchParams`. scripts/build.js bundles whatwg-url with the two files in url/.
import { URL, URLSearchParams } from "whatwg-url";
import type { WebLibrary } from "../guest/web.js";
import { loadIdnaWith } from "./url/lazy-idna.js";

const library: WebLibrary = (host) => {
  loadIdnaWith(host.loadIdna);
  return { URL, URLSearchParams };
};
export default library;
