// A network namespace does not hide Unix sockets that have a path, such as Docker's. This filter,
// in classic BPF for bubblewrap's --seccomp, closes that way out.

type Numbers = Record<"auditArch" | "connect" | "socket" | "socketpair", number>;

const MACHINES: Partial<Record<string, Numbers>> = {
  x86_64: { auditArch: 0xc000003e, connect: 42, socket: 41, socketpair: 53 },
  aarch64: { auditArch: 0xc00000b7, connect: 203, socket: 198, socketpair: 199 },
};
/** A ring can connect without the system call. Its number is the same on every machine. */
const IO_URING_SETUP = 425;
const FIRST_X32_CALL = 0x40000000;
const AF_UNIX = 1;
/** Of SOCK_DGRAM and SOCK_RAW, which send to any path without connecting. */
const DATAGRAM_BIT = 2;

const [LOAD, IF_EQUAL, IF_AT_LEAST, IF_SET, RETURN] = [0x20, 0x15, 0x35, 0x45, 0x06];
const [NUMBER_OFFSET, ARCH_OFFSET, DOMAIN_OFFSET, TYPE_OFFSET] = [0, 4, 16, 24];
const [ALLOW, FAIL_WITH_EPERM] = [0x7fff0000, 0x00050001];

/** Undefined for a machine whose numbers are not known. */
export function noConnectFilter(machine: string): Buffer | undefined {
  const numbers = MACHINES[machine];
  if (!numbers) return undefined;
  // Each is an operation, how many to skip if true and if false, and an operand.
  const program = [
    [LOAD, 0, 0, ARCH_OFFSET],
    [IF_EQUAL, 0, 11, numbers.auditArch],
    [LOAD, 0, 0, NUMBER_OFFSET],
    [IF_AT_LEAST, 9, 0, FIRST_X32_CALL],
    [IF_EQUAL, 8, 0, numbers.connect],
    [IF_EQUAL, 7, 0, IO_URING_SETUP],
    [IF_EQUAL, 1, 0, numbers.socket],
    [IF_EQUAL, 0, 4, numbers.socketpair],
    [LOAD, 0, 0, DOMAIN_OFFSET],
    [IF_EQUAL, 0, 2, AF_UNIX],
    [LOAD, 0, 0, TYPE_OFFSET],
    [IF_SET, 1, 0, DATAGRAM_BIT],
    [RETURN, 0, 0, ALLOW],
    [RETURN, 0, 0, FAIL_WITH_EPERM],
  ] as const;
  const bytes = Buffer.alloc(program.length * 8);
  for (const [index, [operation, ifTrue, ifFalse, operand]] of program.entries()) {
    bytes.set([operation, 0, ifTrue, ifFalse], index * 8);
    bytes.writeUInt32LE(operand, index * 8 + 4);
  }
  return bytes;
}
