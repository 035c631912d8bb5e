import { type DescMessage, fromBinary, type MessageShape } from "@bufbuild/protobuf";
import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import { messageOf } from "../../contract/errors.js";
import { MAX_ENVELOPE_VALUES } from "../../protocol/framing.js";
import { GrpcError, Status } from "./call.js";

/** Two bytes can stand for a whole object, so a large message is counted before it is built. */
export function decode<Schema extends DescMessage>(
  schema: Schema,
  bytes: Buffer,
): MessageShape<Schema> {
  try {
    if (bytes.length > 2 * MAX_ENVELOPE_VALUES) countFields(schema, bytes, 0);
    return fromBinary(schema, bytes);
  } catch (error) {
    throw new GrpcError(Status.internal, `failed to decode Protobuf message: ${messageOf(error)}`);
  }
}

function countFields(schema: DescMessage, bytes: Uint8Array, counted: number): number {
  let count = counted;
  for (const reader = new BinaryReader(bytes); reader.pos < reader.len;) {
    if (++count > MAX_ENVELOPE_VALUES) throw new Error("too many fields");
    const [number, wireType] = reader.tag();
    const inner = schema.fields.find((field) => field.number === number)?.message;
    if (inner && wireType === WireType.LengthDelimited) {
      count = countFields(inner, reader.bytes(), count);
    } else reader.skip(wireType, number);
  }
  return count;
}
