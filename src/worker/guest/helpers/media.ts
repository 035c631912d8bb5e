// Reads the arguments of `image` and `audio`.
import { IMAGE_DETAILS } from "../../../backend/backend.js";
import { isArray, isObject, matches, parse, slice, table, toLowerCase } from "../intrinsics.js";
import { asJson } from "../values/text.js";

export interface Image {
  url: string;
  /** An index into `IMAGE_DETAILS`. */
  detail: number;
}

type Fields = Record<PropertyKey, unknown>;

const DETAIL_NUMBERS = table<number>();
for (const [number, detail] of IMAGE_DETAILS.entries()) DETAIL_NUMBERS[detail] = number;

const WRONG_SHAPE = {
  image:
    "image expects a non-empty image URL string, an object with image_url and optional detail, or a raw MCP image block",
  audio:
    "audio expects a non-empty audio URL string, an object with audio_url, or a raw MCP audio block",
};

export function readImage(value: unknown, detailArgument: unknown): Image {
  const override = readDetail(detailArgument);
  if (!isObject(value) || isArray(value)) return image(checkUrl("image", value), override);
  const url = value.image_url;
  if (url === undefined) {
    const block = readBlock("image", value);
    return image(blockUrl(block), override ?? blockDetail(block));
  }
  if (typeof url !== "string") throw WRONG_SHAPE.image;
  const detail = readDetail(value.detail);
  return image(checkUrl("image", url), override ?? detail);
}

export function readAudio(value: unknown): string {
  if (!isObject(value) || isArray(value)) return checkUrl("audio", value);
  const url = value.audio_url;
  return url === undefined ? blockUrl(readBlock("audio", value)) : checkUrl("audio", url);
}

export function image(url: string, detail = "high"): Image {
  const number = DETAIL_NUMBERS[toLowerCase(detail)];
  if (number === undefined) throw "image detail must be one of: auto, low, high, original";
  return { url, detail: number };
}

export function blockUrl(block: Fields & { data: string }): string {
  if (toLowerCase(slice(block.data, 0, 5)) === "data:") return block.data;
  const mime = block.mimeType === undefined ? block.mime_type : block.mimeType;
  const type = typeof mime === "string" && mime !== "" ? mime : "application/octet-stream";
  return `data:${type};base64,${block.data}`;
}

export function blockDetail({ _meta: meta }: Fields): string | undefined {
  const detail = isObject(meta) ? meta["codex/imageDetail"] : undefined;
  return typeof detail === "string" && detail in DETAIL_NUMBERS ? detail : undefined;
}

function readDetail(detail: unknown): string | undefined {
  if (detail === undefined || detail === null) return undefined;
  if (typeof detail !== "string") throw "image detail must be a string when provided";
  return detail;
}

function readBlock(kind: "image" | "audio", value: Fields): Fields & { data: string } {
  const block: unknown = parse(asJson(value));
  if (!isObject(block) || typeof block.type !== "string") throw WRONG_SHAPE[kind];
  if (block.type !== kind) throw `${kind} only accepts MCP ${kind} blocks, got "${block.type}"`;
  const { data } = block;
  if (typeof data !== "string" || data === "") throw `${kind} expected MCP ${kind} data`;
  return { ...block, data };
}

function checkUrl(kind: "image" | "audio", url: unknown): string {
  if (typeof url !== "string" || url === "") throw WRONG_SHAPE[kind];
  if (matches(/^data:/i, url)) return url;
  const fault =
    kind === "image" && matches(/^https?:/i, url)
      ? "remote image URLs are not supported in tool outputs"
      : `invalid ${kind} output`;
  throw `Tool call failed: ${fault}. Pass a base64 data URI instead`;
}
