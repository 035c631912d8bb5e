// Carries a request from src/seal/authenticate.ts to ReadSourceFile, and returns the sealed
// buffer's id and digest. The buffer lives until its view is released and V8 has finished with it.

#include "binding.h"

#include "digest.h"
#include "source_file.h"

namespace sealrun {
namespace {

uint32_t ToUint32(Napi::Value value) { return value.As<Napi::Number>().Uint32Value(); }

uint64_t ToSize(Napi::Value value) { return value.As<Napi::Number>().Int64Value(); }

uint64_t ToUint64(Napi::Value value) {
  bool is_exact;
  uint64_t result = value.As<Napi::BigInt>().Uint64Value(&is_exact);
  if (!is_exact) throw Napi::RangeError::New(value.Env(), "expected an unsigned 64-bit integer");
  return result;
}

SourceRequest ToSourceRequest(Napi::Object from) {
  SourceRequest request{};
  request.root = from.Get("root").As<Napi::Number>();
  request.path = from.Get("path").As<Napi::String>();
  request.allow_group_write = from.Get("allowGroupWrite").As<Napi::Boolean>();
  request.max_size = ToSize(from.Get("maxSize"));
  auto owners = from.Get("allowedOwners").As<Napi::Array>();
  for (uint32_t index = 0; index < owners.Length(); ++index) {
    request.allowed_owners.push_back(ToUint32(owners.Get(index)));
  }
  if (Napi::Value size = from.Get("size"); !size.IsUndefined()) request.size = ToSize(size);
  if (Napi::Value value = from.Get("identity"); !value.IsUndefined()) {
    auto identity = value.As<Napi::Object>();
    request.identity = {ToUint32(identity.Get("uid")), ToUint32(identity.Get("mode")),
                        ToUint64(identity.Get("device")), ToUint64(identity.Get("inode"))};
  }
  return request;
}

Napi::Object FromStatus(Napi::Env env, const struct stat& status) {
  auto result = Napi::Object::New(env);
  result["uid"] = status.st_uid;
  result["mode"] = status.st_mode & ~S_IFMT;
  result["links"] = status.st_nlink;
  result["size"] = status.st_size;
  result["device"] = Napi::BigInt::New(env, static_cast<uint64_t>(status.st_dev));
  result["inode"] = Napi::BigInt::New(env, static_cast<uint64_t>(status.st_ino));
  return result;
}

Napi::ArrayBuffer ViewOf(Napi::Env env, const std::shared_ptr<const SealedBuffer>& buffer) {
  return Napi::ArrayBuffer::New(
      env, buffer->data(), buffer->size(), [](Napi::Env, void*, auto* owner) { delete owner; },
      new std::shared_ptr(buffer));
}

Napi::Value ReadSource(const Napi::CallbackInfo& args) {
  SourceResult read = ReadSourceFile(ToSourceRequest(args[0].As<Napi::Object>()));
  auto result = Napi::Object::New(args.Env());
  result["status"] = FromStatus(args.Env(), read.status);
  if (read.failed_check) {
    result["failedCheck"] = read.failed_check;
    result["depth"] = read.depth;
  } else {
    result["sealedId"] = read.buffer->id();
    result["sha256"] = Sha256({read.buffer->data(), read.buffer->size()});
    result["view"] = ViewOf(args.Env(), read.buffer);
  }
  return result;
}

void ReleaseView(const Napi::CallbackInfo& args) { args[0].As<Napi::ArrayBuffer>().Detach(); }

}  // namespace

Napi::Object SealBinding(Napi::Env env) {
  auto binding = Napi::Object::New(env);
  binding["readSource"] = Napi::Function::New<ReadSource>(env);
  binding["releaseView"] = Napi::Function::New<ReleaseView>(env);
  return binding;
}

}  // namespace sealrun
