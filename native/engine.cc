// The addon's second door: what runs inside a cell's isolate, loaded by isolated-vm's NativeModule.
// It holds a program's one path into V8's parser. Only the guest sees these functions, never the
// program; src/worker/guest/engine.ts describes each.

#include <pthread.h>
#include <v8.h>

#include <algorithm>
#include <chrono>
#include <string_view>
#include <vector>

#include "channel.h"
#include "garbage.h"
#include "sealed_buffer.h"

namespace sealrun {
namespace {

using namespace v8;
using Arguments = FunctionCallbackInfo<Value>;

// The cell whose code this thread is running, to blame if V8 gives up.
thread_local uint32_t running_cell = 0;

uint32_t ToUint32(Local<Value> value) { return value.As<Uint32>()->Value(); }

Local<String> Name(Isolate* isolate, const char* name) {
  return String::NewFromUtf8(isolate, name, NewStringType::kInternalized).ToLocalChecked();
}

// Lets V8 read a sealed buffer in place. One-byte strings are Latin-1, so this is for ASCII only.
class SealedAscii final : public String::ExternalOneByteStringResource {
 public:
  explicit SealedAscii(std::shared_ptr<const SealedBuffer> buffer) : buffer_(std::move(buffer)) {}
  const char* data() const override { return buffer_->data(); }
  size_t length() const override { return buffer_->size(); }

 private:
  std::shared_ptr<const SealedBuffer> buffer_;
};

void SealedText(const Arguments& args) {
  Isolate* isolate = args.GetIsolate();
  auto buffer = SealedBuffer::Find(ToUint32(args[0]));
  MaybeLocal<String> text;
  if (buffer && args[1]->IsTrue()) {
    text = String::NewExternalOneByte(isolate, new SealedAscii(buffer));
  } else if (buffer) {
    text = String::NewFromUtf8(isolate, buffer->data(), NewStringType::kNormal, buffer->size());
  }
  if (text.IsEmpty()) {
    isolate->ThrowError("no such sealed buffer");
    return;
  }
  args.GetReturnValue().Set(text.ToLocalChecked());
}

// Runs sealrun's own script, always from the worker's main thread. It is compiled in full, once:
// isolated-vm's cache would leave each cell to compile every function that it calls.
void RunGuest(const Arguments& args) {
  static std::unique_ptr<ScriptCompiler::CachedData> cache;
  Isolate* isolate = args.GetIsolate();
  Local<Context> context = isolate->GetCurrentContext();
  bool is_cached =
      cache && cache->CompatibilityCheck(isolate) == ScriptCompiler::CachedData::kSuccess;
  ScriptCompiler::Source source(
      args[0].As<String>(), ScriptOrigin(Name(isolate, "sealrun:guest")),
      is_cached ? new ScriptCompiler::CachedData(cache->data, cache->length) : nullptr);
  auto options = is_cached ? ScriptCompiler::kConsumeCodeCache : ScriptCompiler::kEagerCompile;
  Local<Script> script;
  Local<Value> result;
  if (!ScriptCompiler::Compile(context, &source, options).ToLocal(&script)) return;
  if (!is_cached) cache.reset(ScriptCompiler::CreateCodeCache(script->GetUnboundScript()));
  if (script->Run(context).ToLocal(&result)) args.GetReturnValue().Set(result);
}

void Evaluate(const Arguments& args) {
  Isolate* isolate = args.GetIsolate();
  Local<Context> context = isolate->GetCurrentContext();
  ScriptOrigin origin(Name(isolate, "exec_main.mjs"), 0, 0, false, -1, {}, false, false,
                      /*is_module=*/true);
  ScriptCompiler::Source source(args[0].As<String>(), origin);
  Local<Module> module;
  if (!ScriptCompiler::CompileModule(isolate, &source).ToLocal(&module)) return;

  if (Local<FixedArray> imports = module->GetModuleRequests(); imports->Length() > 0) {
#if V8_MAJOR_VERSION >= 14
    Local<Data> first = imports->Get(0);
#else
    Local<Data> first = imports->Get(context, 0);
#endif
    isolate->ThrowException(String::Concat(isolate, Name(isolate, "Unsupported import in exec: "),
                                           first.As<ModuleRequest>()->GetSpecifier()));
    return;
  }
  Module::ResolveModuleCallback no_imports = nullptr;
  Local<Value> promise;
  if (module->InstantiateModule(context, no_imports).IsJust() &&
      module->Evaluate(context).ToLocal(&promise)) {
    args.GetReturnValue().Set(promise);
  }
}

void IsFulfilled(const Arguments& args) {
  Local<Promise> promise = args[0].As<Promise>();
  if (promise->State() == Promise::kRejected) {
    args.GetIsolate()->ThrowException(promise->Result());
  } else {
    args.GetReturnValue().Set(promise->State() == Promise::kFulfilled);
  }
}

// isolated-vm gives JavaScript all but 24 KB of the thread's stack, too little for ICU to run in.
// V8's usual 984 KB leaves room, and is the depth that programs get from Codex.
void LimitStack([[maybe_unused]] Isolate* isolate) {
#ifdef __linux__
  thread_local const uintptr_t limit = [] {
    pthread_attr_t attributes;
    void* lowest = nullptr;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return uintptr_t{0};
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    return reinterpret_cast<uintptr_t>(lowest) + size - std::min<size_t>(984 * 1024, size / 2);
  }();
  if (limit != 0) isolate->SetStackLimit(limit);
#endif
}

// The loop is here, not in the guest, so that no frame lies beneath the program's own.
void RunSteps(const Arguments& args) {
  Isolate* isolate = args.GetIsolate();
  Local<Context> context = isolate->GetCurrentContext();
  Local<Value> none = Undefined(isolate);
  auto call = [&](Local<Value> function, std::vector<Local<Value>> values = {}) {
    return function.As<Function>()->Call(context, none, values.size(), values.data());
  };
  Local<Value> receive = args[0], next_step = args[1], step_ended = args[2];
  running_cell = ToUint32(args[3]);
  RunningCell running(running_cell, isolate);
  LimitStack(isolate);

  std::vector<Local<Value>> answers;
  for (int index = 4; index < args.Length(); ++index) answers.push_back(args[index]);
  if (call(receive, std::move(answers)).IsEmpty()) return;

  for (;;) {
    HandleScope scope(isolate);
    Local<Value> step, result;
    if (!call(next_step).ToLocal(&step)) return;
    if (step->IsNumber()) return args.GetReturnValue().Set(step.As<Number>()->Value());
    bool threw;
    {
      TryCatch caught(isolate);
      threw = !call(step).ToLocal(&result);
      if (!threw) isolate->PerformMicrotaskCheckpoint();
      if (caught.HasTerminated() || isolate->IsExecutionTerminating()) return;
      if (threw) result = caught.Exception();
    }
    if (call(step_ended, {Boolean::New(isolate, threw), result}).IsEmpty()) return;
  }
}

void Drive(const Arguments& args) {
  RunSteps(args);
  FlushMessages();
}

void Send(const Arguments& args) {
  Isolate* isolate = args.GetIsolate();
  Local<String> text = args[2].As<String>();
  size_t size = text->Utf8LengthV2(isolate);
  auto bytes = std::make_unique_for_overwrite<char[]>(size);
  text->WriteUtf8V2(isolate, bytes.get(), size, String::WriteFlags::kReplaceInvalidUtf8);
  QueueMessage(ToUint32(args[0]), running_cell, ToUint32(args[1]), {bytes.get(), size});
}

void Shrink(const Arguments& args) { args.GetIsolate()->LowMemoryNotification(); }

void Terminate(const Arguments& args) { args.GetIsolate()->TerminateExecution(); }

void Now(const Arguments& args) {
  auto elapsed = std::chrono::steady_clock::now().time_since_epoch();
  args.GetReturnValue().Set(std::chrono::duration<double, std::milli>(elapsed).count());
}

// AllowCodeGenerationFromStrings(false) is not enough: isolated-vm's callback allows it again.
void ForbidEval(const Arguments& args) {
  args.GetIsolate()->SetModifyCodeGenerationFromStringsCallback(
      [](Local<Context>, Local<Value>, bool) { return ModifyCodeGenerationFromStringsResult{}; });
}

template <typename... Ignored>
MaybeLocal<Promise> RejectImport(Local<Context> context, Ignored...) {
  Local<Promise::Resolver> resolver;
  Local<String> reason = Name(Isolate::GetCurrent(), "unsupported import in exec");
  if (!Promise::Resolver::New(context).ToLocal(&resolver) ||
      resolver->Reject(context, reason).IsNothing()) {
    return {};
  }
  return resolver->GetPromise();
}

void ReplaceCallbacks(Isolate* isolate) {
  isolate->SetMicrotasksPolicy(MicrotasksPolicy::kExplicit);
  // Unhandled rejections are ignored. isolated-vm would list each, and run its getters to copy it.
  isolate->SetPromiseRejectCallback([](PromiseRejectMessage) {});
  isolate->SetHostInitializeImportMetaObjectCallback(nullptr);
  isolate->SetHostImportModuleDynamicallyCallback(RejectImport);
  // Node turns `import.source()` on, and V8 aborts on it if this callback is missing.
  isolate->SetHostImportModuleWithPhaseDynamicallyCallback(RejectImport);
  isolate->SetOOMErrorHandler(
      [](const char*, const OOMDetails&) { ExitOutOfMemory(running_cell); });
  // V8 treats an array or table past its largest size as a fatal error, not as a lack of memory.
  V8::SetFatalErrorHandler([](const char*, int, const char* message) {
    if (std::string_view(message).starts_with("Fatal JavaScript invalid")) {
      ExitOutOfMemory(running_cell);
    }
  });
}

}  // namespace

extern "C" __attribute__((visibility("default"))) void InitForContext(Isolate* isolate,
                                                                      Local<Context> context,
                                                                      Local<Object> engine) {
  ReplaceCallbacks(isolate);
  constexpr std::pair<const char*, FunctionCallback> kFunctions[] = {
      {"runGuest", RunGuest},       {"sealedText", SealedText}, {"evaluate", Evaluate},
      {"isFulfilled", IsFulfilled}, {"drive", Drive},           {"send", Send},
      {"terminate", Terminate},     {"forbidEval", ForbidEval}, {"now", Now},
      {"shrink", Shrink},
  };
  for (auto [name, callback] : kFunctions) {
    Local<Function> function =
        Function::New(context, callback, {}, 0, ConstructorBehavior::kThrow).ToLocalChecked();
    engine->CreateDataProperty(context, Name(isolate, name), function).Check();
  }
}

}  // namespace sealrun
