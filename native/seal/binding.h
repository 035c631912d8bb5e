#pragma once

#include <napi.h>

namespace sealrun {

// The object that src/seal/binding.ts describes.
Napi::Object SealBinding(Napi::Env env);

}  // namespace sealrun
