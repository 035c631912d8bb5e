/**
 * The start of a command line under which the kernel seems to have an older Landlock. A thread's
 * first landlock_create_ruleset asks for the ABI, and strace answers it. The rest reach the kernel.
 */
export const withLandlockAbi = (abi, log = "/dev/null") => [
  ..."strace -f -X raw -e trace=/^landlock_ -e signal=none".split(" "),
  "-o",
  log,
  "-e",
  `inject=landlock_create_ruleset:retval=${abi}:when=1`,
];
