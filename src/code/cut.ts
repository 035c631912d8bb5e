// Makes a JSON value short enough for a model. It stays JSON, and each cut leaves a note in its place.

/** Room for a note, in whatever holds it. */
const NOTE_LENGTH = 48;
/** A member with less room than this would show nothing of itself. */
const LEAST_ROOM = 2 * NOTE_LENGTH;
/** Each level measures its members again, so anything deeper is cut as text. */
const MOST_DEPTH = 8;

const lengthOf = (value: unknown): number => JSON.stringify(value).length;

function cutText(text: string, room: number): string {
  let [length, left] = [0, room - NOTE_LENGTH];
  for (const character of text) {
    if ((left -= lengthOf(character) - 2) < 0) break;
    length += character.length;
  }
  return `${text.slice(0, length)}… [cut: ${text.length - length} more characters]`;
}

/** It keeps whole items, unless even the first is too long. */
function cutList(items: unknown[], room: number, depth: number): unknown[] {
  let left = room - NOTE_LENGTH;
  const count = items.findIndex((item) => (left -= lengthOf(item) + 1) < 0);
  const kept = items.slice(0, count);
  if (count === 0 && room >= LEAST_ROOM + NOTE_LENGTH) {
    kept.push(cutJson(items[0], room - NOTE_LENGTH, depth + 1));
  }
  const more = items.length - kept.length;
  return more > 0 ? [...kept, `… [cut: ${more} more items]`] : kept;
}

/** It keeps as many keys as it can. The short values stay whole, and the long ones share the rest. */
function cutRecord(record: object, room: number, depth: number): object {
  const keys = Object.keys(record);
  const members = [];
  let spare = room - NOTE_LENGTH;
  for (const key of keys) {
    const value: unknown = Reflect.get(record, key);
    const length = lengthOf(value);
    const least = Math.min(length, LEAST_ROOM);
    if (lengthOf(key) + 2 + least > spare) break;
    spare -= lengthOf(key) + 2 + least;
    members.push({ key, value, length, least });
  }
  for (const [index, member] of members.toSorted((a, b) => a.length - b.length).entries()) {
    const extra = Math.min(member.length - member.least, spare / (members.length - index));
    member.value = cutJson(member.value, member.least + extra, depth + 1);
    spare -= extra;
  }
  const kept = members.map(({ key, value }) => [key, value]);
  if (kept.length < keys.length) kept.push(["…", `[cut: ${keys.length - kept.length} more keys]`]);
  return Object.fromEntries(kept);
}

/** The result's JSON has at most `room` characters, which must be 96 or more. */
export function cutJson(value: unknown, room: number, depth = 0): unknown {
  const json = JSON.stringify(value);
  if (json.length <= room) return value;
  if (typeof value === "string") return cutText(value, room);
  if (depth >= MOST_DEPTH) return cutText(json, room);
  return Array.isArray(value) ? cutList(value, room, depth) : cutRecord(Object(value), room, depth);
}
