// The addon's second door: what runs inside a cell's isolate, loaded by isolated-vm's NativeModule.
// It drives a cell's event loop. src/worker/sandbox.ts describes the functions that the worker
// gets, and src/worker/guest/engine.ts those that the guest gets. A program gets none.

#include <pthread.h>
#include <v8.h>

#include <algorithm>
#include <chrono>
#include <string_view>
#include <vector>

#include "channel.h"
#include "garbage.h"
#include "seal/compile.h"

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

// The guest's functions, in the order in which its `install` returns them.
enum GuestHook { kAdmit, kReceive, kNextStep, kStepEnded };

// One turn of a cell, on whichever thread isolated-vm has chosen.
class Turn {
 public:
  explicit Turn(const Arguments& args)
      : args_(args), isolate_(args.GetIsolate()), running_(ToUint32(args[0]), isolate_) {
    running_cell = ToUint32(args[0]);
    LimitStack(isolate_);
  }
  ~Turn() { FlushMessages(); }

  MaybeLocal<Value> CallGuest(GuestHook hook, std::vector<Local<Value>> values = {}) {
    return Call(args_.Data().As<Array>()->Get(context(), hook).ToLocalChecked(), std::move(values));
  }

  // Runs a step and its microtasks, and tells the guest. False if the cell was terminated.
  template <typename Step>
  bool RunStep(Step step) {
    Local<Value> result;
    bool threw;
    {
      TryCatch caught(isolate_);
      threw = !step().ToLocal(&result);
      if (!threw) isolate_->PerformMicrotaskCheckpoint();
      if (caught.HasTerminated() || isolate_->IsExecutionTerminating()) return false;
      if (threw) result = caught.Exception();
    }
    return !CallGuest(kStepEnded, {Boolean::New(isolate_, threw), result}).IsEmpty();
  }

  // The loop is here, not in the guest, so that no frame lies beneath the program's own.
  void RunUntilIdle(std::vector<Local<Value>> answers) {
    if (CallGuest(kReceive, std::move(answers)).IsEmpty()) return;
    for (;;) {
      HandleScope scope(isolate_);
      Local<Value> step;
      if (!CallGuest(kNextStep).ToLocal(&step)) return;
      if (step->IsNumber()) return args_.GetReturnValue().Set(step.As<Number>()->Value());
      if (!RunStep([&] { return Call(step); })) return;
    }
  }

  Local<Context> context() const { return isolate_->GetCurrentContext(); }

 private:
  MaybeLocal<Value> Call(Local<Value> function, std::vector<Local<Value>> values = {}) {
    return function.As<Function>()->Call(context(), Undefined(isolate_), values.size(),
                                         values.data());
  }

  const Arguments& args_;
  Isolate* isolate_;
  RunningCell running_;
};

void Start(const Arguments& args) {
  Isolate* isolate = args.GetIsolate();
  Local<Value> setup_json = args[1], allows_eval = args[2], program = args[3];
  Turn turn(args);
  if (!allows_eval->IsTrue()) ForbidEval(isolate);
  if (turn.CallGuest(kAdmit, {setup_json}).IsEmpty()) return;
  auto evaluate = [&]() -> MaybeLocal<Value> {
    MaybeLocal<Module> module = program->IsString()
                                    ? CompileText(isolate, running_cell, program.As<String>())
                                    : CompileSealed(isolate, running_cell, ToUint32(program));
    if (module.IsEmpty()) return {};
    return module.ToLocalChecked()->Evaluate(turn.context());
  };
  if (turn.RunStep(evaluate)) turn.RunUntilIdle({});
}

void Resume(const Arguments& args) {
  std::vector<Local<Value>> answers;
  for (int index = 1; index < args.Length(); ++index) answers.push_back(args[index]);
  Turn(args).RunUntilIdle(std::move(answers));
}

void Send(const Arguments& args) {
  Isolate* isolate = args.GetIsolate();
  if (ToUint32(args[0]) == kParsing) return;  // Only the compile step may say that.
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

using Functions = std::initializer_list<std::pair<const char*, FunctionCallback>>;

Local<Object> Define(Local<Context> context, Local<Object> target, Functions functions,
                     Local<Value> data = {}) {
  for (auto [name, callback] : functions) {
    Local<Function> function =
        Function::New(context, callback, data, 0, ConstructorBehavior::kThrow).ToLocalChecked();
    target->CreateDataProperty(context, Name(Isolate::GetCurrent(), name), function).Check();
  }
  return target;
}

// Runs the guest's script, whose value is its `install`, and keeps the hooks that this returns.
void Install(const Arguments& args) {
  Isolate* isolate = args.GetIsolate();
  Local<Context> context = isolate->GetCurrentContext();
  Functions for_guest = {
      {"isFulfilled", IsFulfilled}, {"send", Send}, {"terminate", Terminate}, {"now", Now}};
  Local<Value> values[] = {Define(context, Object::New(isolate), for_guest), args[1]};
  Local<Script> script;
  Local<Value> install, hooks;
  if (CompileGuest(isolate, args[0].As<String>()).ToLocal(&script) &&
      script->Run(context).ToLocal(&install) &&
      install.As<Function>()->Call(context, Undefined(isolate), 2, values).ToLocal(&hooks)) {
    Functions for_worker = {{"start", Start}, {"resume", Resume}, {"shrink", Shrink}};
    args.GetReturnValue().Set(Define(context, Object::New(isolate), for_worker, hooks));
  }
}

}  // namespace

extern "C" __attribute__((visibility("default"))) void InitForContext(Isolate* isolate,
                                                                      Local<Context> context,
                                                                      Local<Object> exports) {
  ReplaceCallbacks(isolate);
  Define(context, exports, {{"install", Install}});
}

}  // namespace sealrun
