// Step 7 of the contract. These functions are sealrun's only calls into V8's parser. Their one
// caller is native/engine.cc, which gives a program no way to reach them.
#pragma once

#include <v8.h>

#include <cstdint>
#include <string>

namespace sealrun {

// Parses a sealed buffer as a module with no imports. First it measures the string that V8 is about
// to be given, and writes that size and digest to the runtime. It knows no reference: the caller
// must pass an id from `authenticate`, and the runtime judges the report. Empty if it threw.
v8::MaybeLocal<v8::Module> CompileSealed(v8::Isolate* isolate, uint32_t cell, uint32_t sealed_id);

// The same for a raw cell's text. Its report is empty, and so matches no reference. It throws once
// this process has sealed any buffer.
v8::MaybeLocal<v8::Module> CompileText(v8::Isolate* isolate, uint32_t cell,
                                       v8::Local<v8::String> text);

// Names one of sealrun's own scripts: the guest, or a library that the guest loads on first use.
// The text is ASCII. A worker adds them all as it starts, before it has an isolate.
void AddOwnScript(const std::string& name, std::string text);

// Parses one of those scripts, and reports nothing. Empty if it threw.
v8::MaybeLocal<v8::Script> CompileOwnScript(v8::Isolate* isolate, const std::string& name);

// Closes the language's own ways into the parser, `eval` and `Function`, in this isolate.
void ForbidEval(v8::Isolate* isolate);

}  // namespace sealrun
