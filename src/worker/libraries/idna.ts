// Unicode's tables for host names. They are large, so `URL` loads them only for a host that is not ASCII.
export { toASCII as default } from "tr46";
