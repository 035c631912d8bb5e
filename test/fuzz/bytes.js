// The readers of binary data. Each input is built from a description, which is the oracle.
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { FrameSplitter } from "../../dist/plumbing/frames.js";
import { audioItem } from "../../dist/runtime/cell/audio.js";

function littleEndian(number, size) {
  const bytes = Buffer.alloc(size);
  bytes.writeUIntLE(number, 0, size);
  return bytes;
}

export const frames = fc.property(
  fc.integer({ min: 1, max: 6 }),
  fc.array(fc.uint8Array({ maxLength: 40 })),
  fc.array(fc.nat(50)).map((sizes) => [...sizes, 1]),
  (headerBytes, bodies, chunkSizes) => {
    const sent = bodies.map((body) =>
      Buffer.concat([littleEndian(body.length, headerBytes), body]),
    );
    let total = 0;
    const ends = sent.map((frame) => (total += frame.length));
    const stream = Buffer.concat(sent);
    const received = [];
    const bodyBytes = (header) => header.readUIntLE(0, headerBytes);
    const splitter = new FrameSplitter(headerBytes, bodyBytes, (frame) => received.push(frame));
    for (let fed = 0, turn = 0; fed < total; turn++) {
      const chunk = stream.subarray(fed, fed + chunkSizes[turn % chunkSizes.length]);
      splitter.push(chunk);
      fed += chunk.length;
      assert.equal(received.length, ends.filter((end) => end <= fed).length);
      assert.equal(splitter.isBetweenFrames, fed === 0 || ends.includes(fed));
    }
    assert.deepEqual(received, sent);
  },
);

function riffChunk(tag, body) {
  const padding = Buffer.alloc(body.length % 2);
  return Buffer.concat([Buffer.from(tag), littleEndian(body.length, 4), body, padding]);
}

function wavFile({ encoding, isExtensible, rate, frameBytes, frameCount, notes }) {
  const format = Buffer.alloc(isExtensible ? 40 : 16);
  format.writeUInt16LE(0xfffe, 0);
  format.writeUInt16LE(encoding, isExtensible ? 24 : 0);
  format.writeUInt32LE(rate, 4);
  format.writeUInt16LE(frameBytes, 12);
  const chunks = [
    riffChunk("fmt ", format),
    ...notes.map((note) => riffChunk("LIST", note)),
    riffChunk("data", Buffer.alloc(frameCount * frameBytes)),
  ];
  return riffChunk("RIFF", Buffer.concat([Buffer.from("WAVE"), ...chunks]));
}

const clips = fc.record({
  encoding: fc.constantFrom(1, 2, 3, 85),
  isExtensible: fc.boolean(),
  rate: fc.constantFrom(0, 400, 1000, 1001, 8000),
  frameBytes: fc.nat(4),
  frameCount: fc.nat(40),
  notes: fc.array(fc.uint8Array(), { maxLength: 2 }),
});

function isKept(file) {
  const url = `data:audio/wav;base64,${file.toString("base64")}`;
  const item = audioItem(url);
  if (item.type === "audio") assert.equal(item.url, url);
  else assert.match(item.text, /shorter than 25 ms/);
  return item.type === "audio";
}

const scratches = fc.array(fc.tuple(fc.nat(80), fc.nat(255)));

export const wav = fc.property(clips, scratches, fc.nat(120), (clip, damage, length) => {
  const file = wavFile(clip);
  const isMeasurable = [1, 3].includes(clip.encoding) && clip.frameBytes > 0;
  assert.equal(isKept(file), !(isMeasurable && clip.frameCount * 40 < clip.rate));
  // A damaged file may go either way, but is never an error.
  for (const [offset, byte] of damage) file[offset] = byte;
  isKept(file.subarray(0, length));
});
