// `TextEncoder`, `TextDecoder`, `atob` and `btoa`.
import * as encodings from "@exodus/bytes/encoding-lite.js";
import { toText } from "../guest/intrinsics.js";
import type { WebLibrary } from "../guest/web.js";

/** The first is no real encoding. The others need tables that are left out for their size. */
const UNSUPPORTED = /^(replacement|big5|euc-jp|euc-kr|gb18030|gbk|iso-2022-jp|shift_jis)$/;

type Decode = InstanceType<typeof encodings.TextDecoder>["decode"];

/** Adds what Node has over the library's class: null options, and the refusal of a label. */
class TextDecoder extends encodings.TextDecoder {
  constructor(label: unknown = "utf-8", options?: { fatal?: boolean; ignoreBOM?: boolean } | null) {
    const text = toText(label);
    const name = encodings.normalizeEncoding(text);
    if (!name || UNSUPPORTED.test(name)) {
      const error = new RangeError(`The "${text}" encoding is not supported`);
      throw Object.assign(error, { code: "ERR_ENCODING_NOT_SUPPORTED" });
    }
    super(name, options ?? {});
  }

  override decode(...[input, options]: Parameters<Decode>): string {
    return super.decode(input, options ?? {});
  }
}

function onlyArgument(args: unknown[]): string {
  if (args.length === 0) throw new TypeError('The "input" argument must be specified');
  return toText(args[0]);
}

const library: WebLibrary = (host) => {
  function refuse(message: string): never {
    throw new (host.global("DOMException"))(message, "InvalidCharacterError");
  }

  function atob(...args: unknown[]): string {
    const text = onlyArgument(args);
    try {
      return encodings.isomorphicDecode(Uint8Array.fromBase64(text));
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      return refuse("The string to be decoded is not correctly encoded.");
    }
  }

  function btoa(...args: unknown[]): string {
    const text = onlyArgument(args);
    if (/[\u0100-\uffff]/.test(text)) refuse("Invalid character");
    return encodings.isomorphicEncode(text).toBase64();
  }

  return { TextEncoder: encodings.TextEncoder, TextDecoder, atob, btoa };
};
export default library;
