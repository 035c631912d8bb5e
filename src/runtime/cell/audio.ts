import type { OutputItem } from "../../backend/backend.js";

const SHORTEST_CLIP_MS = 25;
const TOO_SHORT = "Audio output omitted because the clip is shorter than 25 ms; use a longer clip.";
const [PCM, FLOAT, EXTENSIBLE] = [1, 3, 0xfffe];

/** Like Codex, replaces a WAV clip that is too short for a model to accept. */
export function audioItem(url: string): OutputItem {
  const header = /^data:[^,]*;base64,/i.exec(url)?.[0];
  const durationMs = header && wavDurationMs(Buffer.from(url.slice(header.length), "base64"));
  const isTooShort = typeof durationMs === "number" && durationMs < SHORTEST_CLIP_MS;
  return isTooShort ? { type: "text", text: TOO_SHORT } : { type: "audio", url };
}

/** Undefined for anything but uncompressed WAV. */
function wavDurationMs(file: Buffer): number | undefined {
  const tag = (offset: number): string => file.toString("latin1", offset, offset + 4);
  if (tag(0) !== "RIFF" || tag(8) !== "WAVE") return undefined;
  let format: Buffer | undefined;
  for (let offset = 12; offset + 8 <= file.length;) {
    const size = file.readUInt32LE(offset + 4);
    const body = file.subarray(offset + 8, offset + 8 + size);
    if (tag(offset) === "fmt ") format = body;
    if (tag(offset) === "data") return format && samplesToMs(body.length, format);
    offset += 8 + size + (size % 2);
  }
  return undefined;
}

function samplesToMs(sampleBytes: number, format: Buffer): number | undefined {
  if (format.length < 16) return undefined;
  const isExtensible = format.readUInt16LE(0) === EXTENSIBLE && format.length >= 40;
  const encoding = format.readUInt16LE(isExtensible ? 24 : 0);
  const framesPerSecond = format.readUInt32LE(4);
  const frameBytes = format.readUInt16LE(12);
  if ((encoding !== PCM && encoding !== FLOAT) || framesPerSecond * frameBytes === 0) {
    return undefined;
  }
  return (Math.floor(sampleBytes / frameBytes) * 1000) / framesPerSecond;
}
