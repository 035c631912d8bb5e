// Each link of the proof in docs/trusted-core.md: an edit that breaks it, and the tests that should
// notice, as a file and a pattern of titles. break-links.js tries them.
const WALK = ["test/native/pause-points.integration.js", "at every pause point"];
const IN_PLACE = ["test/seal/zero-copy.test.js", "the read-only buffer itself"];
const INSPECTOR = ["test/seal/zero-copy.test.js", "inspector sees one module"];
const REAL_WORKER = ["test/seal/trusted-core.hostile.js", "that is real"];
const STAND_IN = ["test/seal/trusted-core.hostile.js", "that is a stand-in"];
const FIRST_REPORT = ["test/seal/trusted-core.hostile.js", "in the attester"];
const UNUSED_FILE = ["test/seal/zero-copy.test.js", "that nothing imports"];
const RESOLVER = ["test/native/imports.integration.js", "URL parser"];
const SWAPPED = ["test/stress/races.hostile.js", "file is swapped"];
const GRANTS = ["test/seal/programs.test.js", "with grants"];
const INPUT = ["test/seal/programs.test.js", "with an input schema"];
const APPROVALS = ["test/admission/approvals.test.js", "approvals"];
const CONSENT = ["test/admission/consent.integration.js", "another input|the library:"];
const JOURNAL = ["test/admission/admission.test.js", "journal was edited"];
const reference = (titles) => ["test/seal/reference.test.js", titles];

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
    name: "each file's digest is compared",
    file: "src/worker/cells.ts",
    edit: [
      "(file) => authenticate(file, rules)",
      "(file, index) => authenticate(index ? { path: file.path } : file, rules)",
    ],
    tests: SWAPPED,
  },
  {
    name: "isProven needs a report",
    file: "src/seal/attester.ts",
    edit: [" && !this.awaitsReport", ""],
    tests: STAND_IN,
  },
  {
    name: "isProven needs every report",
    file: "src/seal/attester.ts",
    edit: ["this.#reported.length < this.#pinned.length", "$& && this.#reported.length === 0"],
    tests: STAND_IN,
  },
  {
    name: "isProven needs a match",
    file: "src/seal/attester.ts",
    edit: [" && !this.#isContradicted", ""],
    tests: FIRST_REPORT,
  },
  {
    name: "a report's size must match",
    file: "src/seal/attester.ts",
    edit: ["input.byteCount !== pinned.byteCount || ", ""],
    tests: STAND_IN,
  },
  {
    name: "a report's digest must match",
    file: "src/seal/attester.ts",
    edit: [" || input.sha256 !== pinned.sha256", ""],
    tests: STAND_IN,
  },
  {
    name: "a false report is not forgotten",
    file: "src/seal/attester.ts",
    edit: ["this.#isContradicted ||=", "this.#isContradicted ="],
    tests: FIRST_REPORT,
  },
  {
    name: "the first report counts",
    file: "src/seal/attester.ts",
    edit: ["if (!pinned) return;", "if (!pinned) return void this.#reported.splice(-1, 1, input);"],
    tests: FIRST_REPORT,
  },
  {
    name: "completed needs every file",
    file: "src/seal/attestation.ts",
    edit: ["count < files.length", "count < 0"],
    tests: STAND_IN,
  },
  {
    name: "conclude",
    file: "src/seal/attester.ts",
    edit: ["fitsReference(attestation, this.reference)", "$& || true"],
    tests: STAND_IN,
  },
  {
    name: "the gate withholds effects",
    file: "src/seal/attester.ts",
    edit: ["this.isProven || BEFORE_PROOF.has(kind)", "$& || true"],
    tests: STAND_IN,
  },
  {
    name: "a reference's plan has the gate",
    file: "src/admission/admit.ts",
    edit: [
      "gate: request.attester",
      "gate: { screen: (message) => request.attester.screen(message) || true }",
    ],
    tests: STAND_IN,
  },
  {
    name: "the cell obeys the gate",
    file: "src/runtime/cell/cell.ts",
    edit: ["return mayObey ?", "return mayObey || kind >= 0 ?"],
    tests: STAND_IN,
  },
  {
    name: "grants narrow the tools",
    file: "src/admission/terms.ts",
    edit: ["grantedTools(grants, request.tools)", "$& && request.tools"],
    tests: GRANTS,
  },
  {
    name: "grants narrow the limits",
    file: "src/admission/terms.ts",
    edit: ["grants?.limits, ", ""],
    tests: GRANTS,
  },
  {
    name: "grants narrow eval",
    file: "src/admission/terms.ts",
    edit: ["(!grants || grants.eval === true) && ", ""],
    tests: GRANTS,
  },
  {
    name: "grants that are lacking refuse",
    file: "src/admission/admit.ts",
    edit: ["faults.length > 0", "faults.length < 0"],
    tests: GRANTS,
  },
  {
    name: "a journal adds no tool",
    file: "src/admission/terms.ts",
    edit: ["offeredAs(shown, tools)", "offeredAs(shown, request.tools)"],
    tests: JOURNAL,
  },
  {
    name: "the input is checked",
    file: "src/admission/admit.ts",
    edit: ["fault === undefined ?", 'fault !== "" ?'],
    tests: INPUT,
  },
  {
    name: "approvals are needed",
    file: "src/admission/admit.ts",
    edit: ["review?.isApproved === false", '$& && cause === "never"'],
    tests: APPROVALS,
  },
  {
    name: "approvals are counted",
    file: "src/admission/approvals.ts",
    edit: ["approvers.length >= approvalsNeeded", "approvers.length >= 1"],
    tests: APPROVALS,
  },
  {
    name: "approvals rule out a source reference",
    file: "src/admission/admit.ts",
    edit: ['this.#approvals ? refuse("policy_refused") : plan', "plan"],
    tests: APPROVALS,
  },
  {
    name: "a run that needs a person can wait",
    file: "src/admission/admit.ts",
    edit: ["request.canPause", "true"],
    tests: CONSENT,
  },
  {
    name: "a person's call is held back",
    file: "src/journal/recorder.ts",
    edit: ['return verdict !== "wait"', "return true"],
    tests: CONSENT,
  },
  {
    name: "a person's decision covers the input",
    file: "src/admission/consent.ts",
    edit: ["sha256(inputJson)", "sha256(inputJson && '{\"order\":8}')"],
    tests: CONSENT,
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
    edit: ["QueueMessage(kParsing, parser_input.size()", "if (false) $&"],
    tests: reference("completed:"),
  },
  {
    name: "the report is of V8's string",
    file: "native/seal/compile.cc",
    edit: ["Report(encoded)", "Report({buffer.data(), buffer.size()})"],
    tests: REAL_WORKER,
  },
  {
    name: "the graph has every listed file",
    file: "native/seal/compile.cc",
    edit: ["!graph.Parse(text.ToLocalChecked(), file.path)", '(file.path != "unused.mjs" && $&)'],
    tests: UNUSED_FILE,
  },
  {
    name: "the graph's imports stay in the root",
    file: "native/seal/imports.h",
    edit: ['if (folder.empty()) return "";', "if (folder.empty()) continue;"],
    tests: RESOLVER,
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
