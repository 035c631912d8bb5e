import type { WebLibrary } from "../guest/web.js";

/** The name and the constant of each legacy code, counted from 1. Three codes have no name. */
const LEGACY = `IndexSize:INDEX_SIZE :DOMSTRING_SIZE HierarchyRequest:HIERARCHY_REQUEST
  WrongDocument:WRONG_DOCUMENT InvalidCharacter:INVALID_CHARACTER :NO_DATA_ALLOWED
  NoModificationAllowed:NO_MODIFICATION_ALLOWED NotFound:NOT_FOUND NotSupported:NOT_SUPPORTED
  InUseAttribute:INUSE_ATTRIBUTE InvalidState:INVALID_STATE Syntax:SYNTAX
  InvalidModification:INVALID_MODIFICATION Namespace:NAMESPACE InvalidAccess:INVALID_ACCESS
  :VALIDATION TypeMismatch:TYPE_MISMATCH Security:SECURITY Network:NETWORK Abort:ABORT
  URLMismatch:URL_MISMATCH QuotaExceeded:QUOTA_EXCEEDED Timeout:TIMEOUT
  InvalidNodeType:INVALID_NODE_TYPE DataClone:DATA_CLONE`;

const CODES = new Map<string, number>();

/* oxlint-disable typescript/restrict-template-expressions -- the standard's conversion to text */
class DOMException extends Error {
  readonly #message: string;
  readonly #name: string;

  constructor(message: unknown = "", options: unknown = "Error") {
    super();
    const given: { name?: unknown; cause?: unknown } =
      typeof options === "object" && options !== null ? options : { name: options };
    this.#message = `${message}`;
    this.#name = `${given.name}`;
    if ("cause" in given) {
      Object.defineProperty(this, "cause", {
        value: given.cause,
        writable: true,
        configurable: true,
      });
    }
    // V8 wrote the first line before there was a name or a message.
    if (typeof this.stack !== "string") return;
    const heading = this.#message ? `${this.#name}: ${this.#message}` : this.#name;
    this.stack = this.stack.replace(/^.*/, () => heading);
  }

  override get name(): string {
    return #name in this ? this.#name : "Error";
  }

  override get message(): string {
    return #message in this ? this.#message : "";
  }

  get code(): number {
    return CODES.get(this.name) ?? 0;
  }
}

const { prototype } = DOMException;
Object.defineProperty(DOMException, "name", { value: "DOMException" });
Object.defineProperty(prototype, Symbol.toStringTag, { value: "DOMException", configurable: true });
for (const key of ["name", "message", "code"]) {
  Object.defineProperty(prototype, key, { enumerable: true });
}
for (const [index, entry] of LEGACY.split(/\s+/).entries()) {
  const [name, constant] = entry.split(":");
  if (name) CODES.set(`${name}Error`, index + 1);
  for (const owner of [DOMException, prototype]) {
    Object.defineProperty(owner, `${constant}_ERR`, { value: index + 1, enumerable: true });
  }
}

export default (() => ({ DOMException })) satisfies WebLibrary;
