// Each link of the proof in docs/trusted-core.md: an edit that breaks it, and the tests that should
// notice, as a file and a pattern of titles. break-links.js tries them.
const WALK = ["test/integration/native.test.js", "at every pause point"];
const IN_PLACE = ["test/zero-copy.test.js", "the read-only buffer itself"];
const INSPECTOR = ["test/zero-copy.test.js", "inspector sees one module"];
const REAL_WORKER = ["test/trusted-core.test.js", "that is real"];
const STAND_IN = ["test/trusted-core.test.js", "that is a stand-in"];
const reference = (titles) => ["test/reference.test.js", titles];

export const LINKS = [
  {
    name: "the digest comparison",
    file: "src/seal/authenticate.ts",
    edit: ["sha256 !== expected.sha256", 'sha256 === ""'],
    tests: reference("digest_mismatch:"),
  },
  {
    name: "the UTF-8 check",
    file: "src/seal/authenticate.ts",
    edit: ["isUtf8(read.view)", "isUtf8(Buffer.of())"],
    tests: reference("invalid_encoding:"),
  },
  {
    name: "isProven needs a report",
    file: "src/seal/attester.ts",
    edit: ["!== undefined && isPinnedInput", "=== undefined || isPinnedInput"],
    tests: STAND_IN,
  },
  {
    name: "isProven needs a match",
    file: "src/seal/attester.ts",
    edit: ["isPinnedInput(this.#reported, this.reference)", "($& || true)"],
    tests: STAND_IN,
  },
  {
    name: "the first report counts",
    file: "src/seal/attester.ts",
    edit: ["this.#reported ??= input", "this.#reported = input"],
    tests: ["test/trusted-core.test.js", "its first report"],
  },
  {
    name: "conclude",
    file: "src/seal/attester.ts",
    edit: ["fitsReference(attestation, this.reference)", "$& || true"],
    tests: STAND_IN,
  },
  {
    name: "O_NOFOLLOW",
    file: "native/seal/source_file.cc",
    edit: [" | O_NOFOLLOW", ""],
    tests: WALK,
  },
  {
    name: "the second fstat",
    file: "native/seal/source_file.cc",
    edit: ['Require(fstat(file, &after) == 0, "io");', "after = before;"],
    tests: WALK,
  },
  {
    name: "mprotect",
    file: "native/seal/sealed_buffer.cc",
    edit: ["mprotect(data_, capacity_, PROT_READ) != 0", "false"],
    tests: IN_PLACE,
  },
  {
    name: "the in-place string",
    file: "native/seal/compile.cc",
    edit: ["all < 0x80", "$& && false"],
    tests: IN_PLACE,
  },
  {
    name: "the transcoding",
    file: "native/seal/compile.cc",
    edit: ["all < 0x80", "$& || true"],
    tests: INSPECTOR,
  },
  {
    name: "the report is sent",
    file: "native/seal/compile.cc",
    edit: ["QueueMessage(kParsing, cell, parser_input.size()", "if (false) $&"],
    tests: reference("completed:"),
  },
  {
    name: "the report is of V8's string",
    file: "native/seal/compile.cc",
    edit: ["Report(cell, encoded)", "Report(cell, {buffer.data(), buffer.size()})"],
    tests: REAL_WORKER,
  },
  {
    name: "ForbidEval",
    file: "native/seal/compile.cc",
    edit: ["isolate->SetModifyCodeGenerationFromStringsCallback(", "if (false) $&"],
    tests: reference("runtime_error: (eval|Function)"),
  },
  {
    name: "the guard in CompileText",
    file: "native/seal/compile.cc",
    edit: ["SealedBuffer::WasEverSealed()", "false"],
    tests: REAL_WORKER,
  },
];
