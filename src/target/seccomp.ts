// A network namespace does not hide Unix sockets that have a path, such as Docker's. This filter,
// in classic BPF for bubblewrap's --seccomp, closes that way out.

const MACHINES: Partial<Record<string, { auditArch: number; connect: number }>> = {
  x86_64: { auditArch: 0xc000003e, connect: 42 },
  aarch64: { auditArch: 0xc00000b7, connect: 203 },
};
/** A ring can connect without the system call. Its number is the same on every machine. */
const IO_URING_SETUP = 425;
const FIRST_X32_CALL = 0x40000000;

const [LOAD, IF_EQUAL, IF_AT_LEAST, RETURN] = [0x20, 0x15, 0x35, 0x06];
const [NUMBER_OFFSET, ARCH_OFFSET] = [0, 4];
const [ALLOW, FAIL_WITH_EPERM] = [0x7fff0000, 0x00050001];

/** Undefined for a machine whose numbers are not known. */
export function noConnectFilter(machine: string): Buffer | undefined {
  const numbers = MACHINES[machine];
  if (!numbers) return undefined;
  // Each is an operation, how many to skip if true and if false, and an operand.
  const program = [
    [LOAD, 0, 0, ARCH_OFFSET],
    [IF_EQUAL, 0, 5, numbers.auditArch],
    [LOAD, 0, 0, NUMBER_OFFSET],
    [IF_AT_LEAST, 3, 0, FIRST_X32_CALL],
    [IF_EQUAL, 2, 0, numbers.connect],
    [IF_EQUAL, 1, 0, IO_URING_SETUP],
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
