// The addon's first door: Node-API. src/source/addon.ts types it and hands it checked values.

#include <napi.h>

#include "channel.h"
#include "confinement.h"
#include "garbage.h"
#include "memory_watch.h"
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

// Runs on libuv's thread pool, so that a slow disk stalls nothing else.
class ReadTask final : public Napi::AsyncWorker {
 public:
  ReadTask(Napi::Promise::Deferred deferred, SourceRequest request)
      : AsyncWorker(deferred.Env()), deferred_(deferred), request_(std::move(request)) {}

 private:
  void Execute() override { result_ = ReadSourceFile(request_); }

  void OnOK() override {
    auto result = Napi::Object::New(Env());
    result["status"] = FromStatus(Env(), result_.status);
    if (result_.failed_check) {
      result["failedCheck"] = result_.failed_check;
      result["depth"] = result_.depth;
    } else {
      result["sealedId"] = result_.buffer->id();
      result["view"] = ViewOf(Env(), result_.buffer);
    }
    deferred_.Resolve(result);
  }

  void OnError(const Napi::Error& error) override { deferred_.Reject(error.Value()); }

  Napi::Promise::Deferred deferred_;
  SourceRequest request_;
  SourceResult result_;
};

Napi::Value ReadSource(const Napi::CallbackInfo& args) {
  SourceRequest request = ToSourceRequest(args[0].As<Napi::Object>());
  auto deferred = Napi::Promise::Deferred::New(args.Env());
  (new ReadTask(deferred, std::move(request)))->Queue();  // It deletes itself.
  return deferred.Promise();
}

void ReleaseView(const Napi::CallbackInfo& args) { args[0].As<Napi::ArrayBuffer>().Detach(); }

void Queue(const Napi::CallbackInfo& args) {
  QueueMessage(ToUint32(args[0]), ToUint32(args[1]), ToUint32(args[2]),
               args[3].As<Napi::String>().Utf8Value());
}

void Flush(const Napi::CallbackInfo&) { FlushMessages(); }

Napi::Value ConfineWorker(const Napi::CallbackInfo& args) {
  std::optional<int> root;
  if (!args[0].IsUndefined()) root = ToUint32(args[0]);
  Confinement confinement = Confine(root);
  auto result = Napi::Object::New(args.Env());
  result["seccomp"] = confinement.seccomp;
  result["landlock"] = confinement.landlock;
  return result;
}

void Collect(const Napi::CallbackInfo& args) { RequestCollection(ToUint32(args[0])); }

// Skips Node's teardown, which would wait for isolates that may never stop.
void ExitNow(const Napi::CallbackInfo&) { _exit(EXIT_SUCCESS); }

class MemoryWatchObject final : public Napi::ObjectWrap<MemoryWatchObject> {
 public:
  static Napi::Function Define(Napi::Env env) {
    return DefineClass(env, "MemoryWatch",
                       {InstanceMethod<&MemoryWatchObject::PrivateBytes>("privateBytes"),
                        InstanceMethod<&MemoryWatchObject::SetCeiling>("setCeiling"),
                        InstanceMethod<&MemoryWatchObject::Stop>("stop")});
  }

  explicit MemoryWatchObject(const Napi::CallbackInfo& args) : ObjectWrap(args) {
    try {
      watch_.emplace(ToUint32(args[0]), args[1].As<Napi::String>().Utf8Value());
    } catch (const std::runtime_error& error) {
      throw Napi::Error::New(args.Env(), error.what());
    }
  }

 private:
  Napi::Value PrivateBytes(const Napi::CallbackInfo& args) {
    return Napi::Number::New(args.Env(), watch_ ? watch_->PrivateBytes().value_or(0) : 0);
  }

  void SetCeiling(const Napi::CallbackInfo& args) {
    if (watch_) watch_->SetCeiling(ToSize(args[0]));
  }

  Napi::Value Stop(const Napi::CallbackInfo& args) {
    bool has_killed = watch_ && watch_->has_killed();
    watch_.reset();
    return Napi::Boolean::New(args.Env(), has_killed);
  }

  std::optional<MemoryWatch> watch_;
};

Napi::Object Init(Napi::Env env, Napi::Object exports) {
  exports["id"] = SEALRUN_ADDON_ID;
  exports["readSource"] = Napi::Function::New<ReadSource>(env);
  exports["releaseView"] = Napi::Function::New<ReleaseView>(env);
  exports["queue"] = Napi::Function::New<Queue>(env);
  exports["flush"] = Napi::Function::New<Flush>(env);
  exports["confine"] = Napi::Function::New<ConfineWorker>(env);
  exports["requestCollection"] = Napi::Function::New<Collect>(env);
  exports["exitNow"] = Napi::Function::New<ExitNow>(env);
  exports["MemoryWatch"] = MemoryWatchObject::Define(env);
  return exports;
}

}  // namespace

NODE_API_MODULE(sealrun, Init)

}  // namespace sealrun
