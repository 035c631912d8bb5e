// Step 7 of the contract. These functions are sealrun's only calls into V8's parser. Their one
// caller is native/engine.cc, which gives a program no way to reach them.
#pragma once

#include <v8.h>

#include <cstdint>
#include <string>
#include <vector>

#include "imports.h"

namespace sealrun {

struct SealedFile {
  uint32_t sealed_id;
  // Empty for a source reference's one file, which no import can then name.
  std::string path;
};

// Parses each sealed buffer as a module, in order, and returns the first, linked to the others.
// Before each parse it measures the string that V8 is about to be given, and writes that size and
// digest to the runtime. It knows no reference: the caller must pass ids from `authenticate`, and
// the runtime judges the reports. Empty if it threw, as it does for an import of anything else.
v8::MaybeLocal<v8::Module> CompileSealed(v8::Isolate* isolate, const std::vector<SealedFile>& files,
                                         const BareImports& bare);

// The same for a raw cell's text. Its report is empty, and so matches no reference. It throws once
// this process has sealed any buffer.
v8::MaybeLocal<v8::Module> CompileText(v8::Isolate* isolate, v8::Local<v8::String> text);

// Names one of sealrun's own scripts: the guest, or a library that the guest loads on first use.
// The text is ASCII. A template adds them all as it starts, before it has an isolate.
void AddOwnScript(const std::string& name, std::string text);

// Parses one of those scripts, and reports nothing. Empty if it threw.
v8::MaybeLocal<v8::Script> CompileOwnScript(v8::Isolate* isolate, const std::string& name);

// Closes the language's own ways into the parser, `eval` and `Function`, in this isolate.
void ForbidEval(v8::Isolate* isolate);

}  // namespace sealrun
