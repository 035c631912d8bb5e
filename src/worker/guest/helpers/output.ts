import { FromWorker } from "../../../ipc/messages.js";
import { isObject, ITERATOR, matches, parse } from "../intrinsics.js";
import type { Link } from "../link.js";
import type { Crossing } from "../values/crossing.js";
import { asConciseText } from "./mcp-results.js";
import { blockDetail, blockUrl, type Image, image, readAudio, readImage } from "./media.js";

const NOT_A_BLOCK = "content expects one MCP ContentBlock";

/** Unicode's White_Space, which differs from `\s` in U+0085 and U+FEFF. */
const BLANK = /^[\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]*$/;

function isIterable(value: unknown): value is Iterable<unknown> {
  return isObject(value) && typeof value[ITERATOR] === "function";
}

/** `tag` goes before each text, under `runCode`. */
export function outputHelpers(link: Link, crossing: Crossing, tag = "") {
  const emit = (kind: number, text: string, number = 0): void =>
    link.send(kind, number, kind === FromWorker.text ? tag + text : text, "outputBytes");
  const emitImage = ({ url, detail }: Image): void => emit(FromWorker.image, url, detail);

  function emitBlock(value: unknown): void {
    if (!isObject(value)) throw NOT_A_BLOCK;
    const json = crossing.asJson(value, "block", "outputBytes");
    const block: unknown = parse(json);
    if (!isObject(block)) throw NOT_A_BLOCK;
    const { type, text, data, _meta: meta } = block;
    if (type === "text" && typeof text === "string") {
      if (isObject(meta) && meta["codex/encryptedContent"] === true) {
        throw "content cannot emit encrypted MCP text";
      }
      emit(FromWorker.text, text);
    } else if (type === "image" && typeof data === "string") {
      emitImage(image(blockUrl({ ...block, data }), blockDetail(block)));
    } else if (type === "audio" && typeof data === "string") {
      emit(FromWorker.audio, blockUrl({ ...block, data }));
    } else if (type === "resource" && block.resource !== undefined) {
      emit(FromWorker.text, json);
    } else if (
      type === "resource_link" &&
      typeof block.uri === "string" &&
      typeof block.name === "string"
    ) {
      emit(FromWorker.text, json);
    } else throw NOT_A_BLOCK;
  }

  return {
    text: (value: unknown): void =>
      emit(FromWorker.text, asConciseText(value, crossing.asText(value))),
    content: (value: unknown): void => {
      if (isIterable(value)) for (const block of value) emitBlock(block);
      else emitBlock(value);
    },
    image: (value: unknown, detail: unknown): void => emitImage(readImage(value, detail)),
    audio: (value: unknown): void => emit(FromWorker.audio, readAudio(value)),
    generatedImage: (value: unknown): void => {
      if (!isObject(value)) throw "generatedImage expects an image generation result object";
      const hint = value.output_hint;
      if (hint !== undefined && typeof hint !== "string") {
        throw "generatedImage output_hint must be a string when provided";
      }
      emitImage(readImage(value, undefined));
      if (hint !== undefined) emit(FromWorker.text, hint);
    },
    notify: (value: unknown): void => {
      const text = crossing.asText(value);
      if (matches(BLANK, text)) throw "notify expects non-empty text";
      emit(FromWorker.notify, text);
    },
    yield_control: (): void => emit(FromWorker.yield, ""),
  };
}
