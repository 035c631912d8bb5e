// A code tool's output, as the AI SDK passes it to a model.
import { type CodeReport, forModel, type Media } from "../code/report.js";

const PAUSE_NOTICE = `The code is paused until a person decides on the calls in "paused". It will then go on from there, so do not run it again.\n`;

/** A provider refuses the whole request over an image of any other type. */
const IMAGE_TYPE = /^image\/(png|jpeg|gif|webp)$/i;

/** `image-data` is the one kind of image part that both versions of the SDK take. */
type Part =
  | { type: "text"; text: string }
  | { type: "image-data"; data: string; mediaType: string };

export type ModelOutput =
  | { type: "text" | "error-text"; value: string }
  | { type: "content"; value: Part[] };

const isImage = ({ mimeType }: Media): boolean => IMAGE_TYPE.test(mimeType);

export function toModelOutput(report: CodeReport, maxChars: number): ModelOutput {
  const notice = report.paused ? PAUSE_NOTICE : "";
  const { text: json, media } = forModel(report, maxChars - notice.length, isImage);
  const text = notice + json;
  if (media.length === 0) {
    return { type: report.error && !notice ? "error-text" : "text", value: text };
  }
  const images = media.map(({ data, mimeType }): Part => ({
    type: "image-data",
    data,
    mediaType: mimeType,
  }));
  return { type: "content", value: [{ type: "text", text }, ...images] };
}
