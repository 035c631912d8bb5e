// The addon's first door: Node-API. src/addon/addon.ts types it and hands it checked values.

#include <napi.h>
#include <sys/file.h>

#include <cerrno>
#include <cstring>

#include "channel.h"
#include "confinement.h"
#include "inbox.h"
#include "memory_watch.h"
#include "running_cell.h"
#include "seal/binding.h"
#include "seal/compile.h"

namespace sealrun {
namespace {

uint32_t ToUint32(Napi::Value value) { return value.As<Napi::Number>().Uint32Value(); }

uint64_t ToSize(Napi::Value value) { return value.As<Napi::Number>().Int64Value(); }

void Queue(const Napi::CallbackInfo& args) {
  QueueMessage(ToUint32(args[0]), ToUint32(args[1]), ToUint32(args[2]),
               args[3].As<Napi::String>().Utf8Value());
}

void AddScript(const Napi::CallbackInfo& args) {
  auto text = args[1].As<Napi::Buffer<char>>();
  AddOwnScript(args[0].As<Napi::String>(), {text.Data(), text.Length()});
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

template <auto Act>
Napi::Value ForCell(const Napi::CallbackInfo& args) {
  if constexpr (std::is_void_v<decltype(Act(0))>) {
    Act(ToUint32(args[0]));
    return args.Env().Undefined();
  } else {
    return Napi::Value::From(args.Env(), Act(ToUint32(args[0])));
  }
}

void StartInbox(const Napi::CallbackInfo& args) {
  auto wake =
      Napi::ThreadSafeFunction::New(args.Env(), args[0].As<Napi::Function>(), "inbox", 0, 1);
  wake.Unref(args.Env());
  WatchInbox([wake](uint32_t cell) {
    wake.NonBlockingCall([cell](Napi::Env env, Napi::Function callback) {
      callback({Napi::Number::New(env, cell)});
    });
  });
}

Napi::Value SetLock(const Napi::CallbackInfo& args) {
  int operation = args[1].As<Napi::Boolean>() ? LOCK_EX | LOCK_NB : LOCK_UN;
  bool is_done = flock(ToUint32(args[0]), operation) == 0;
  if (!is_done && errno != EWOULDBLOCK) throw Napi::Error::New(args.Env(), strerror(errno));
  return Napi::Boolean::New(args.Env(), is_done);
}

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
  exports["seal"] = SealBinding(env);
  exports["addScript"] = Napi::Function::New<AddScript>(env);
  exports["queue"] = Napi::Function::New<Queue>(env);
  exports["flush"] = Napi::Function::New<Flush>(env);
  exports["confine"] = Napi::Function::New<ConfineWorker>(env);
  exports["openMailbox"] = Napi::Function::New<ForCell<OpenMailbox>>(env);
  exports["closeMailbox"] = Napi::Function::New<ForCell<CloseMailbox>>(env);
  exports["park"] = Napi::Function::New<ForCell<Park>>(env);
  exports["cpuMs"] = Napi::Function::New<ForCell<CpuMs>>(env);
  exports["queueUsage"] = Napi::Function::New<ForCell<QueueUsage>>(env);
  exports["forgetCell"] = Napi::Function::New<ForCell<ForgetCell>>(env);
  exports["requestCollection"] = Napi::Function::New<ForCell<RequestCollection>>(env);
  exports["lowerPriority"] = Napi::Function::New<ForCell<LowerPriority>>(env);
  exports["processCpuMs"] = Napi::Function::New<ForCell<ProcessCpuMs>>(env);
  exports["watchInbox"] = Napi::Function::New<StartInbox>(env);
  exports["setLock"] = Napi::Function::New<SetLock>(env);
  exports["exitNow"] = Napi::Function::New<ExitNow>(env);
  exports["MemoryWatch"] = MemoryWatchObject::Define(env);
  return exports;
}

}  // namespace

NODE_API_MODULE(sealrun, Init)

}  // namespace sealrun
