// Step 7 of the contract. These functions are sealrun's only calls into V8's parser, and no code
// inside an isolate can call them.
#pragma once

#include <v8.h>

#include <cstdint>

namespace sealrun {

// Parses a sealed buffer as a module with no imports. First it measures the string that V8 is about
// to be given, and writes that size and digest to the runtime. Empty if it threw.
v8::MaybeLocal<v8::Module> CompileSealed(v8::Isolate* isolate, uint32_t cell, uint32_t sealed_id);

// The same for a raw cell's text, with nothing to measure. It throws in a reference worker.
v8::MaybeLocal<v8::Module> CompileText(v8::Isolate* isolate, uint32_t cell,
                                       v8::Local<v8::String> text);

// Parses sealrun's own script, the guest. Only the worker's main thread may call it.
v8::MaybeLocal<v8::Script> CompileGuest(v8::Isolate* isolate, v8::Local<v8::String> text);

// Closes the language's own ways into the parser, `eval` and `Function`, for good.
void ForbidEval(v8::Isolate* isolate);

}  // namespace sealrun
