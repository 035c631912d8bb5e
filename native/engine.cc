// The addon's second door: what runs inside a cell's isolate, loaded by isolated-vm's NativeModule.
// It drives a cell's event loop. src/worker/sandbox.ts describes the functions that the worker
// gets, and src/worker/guest/engine.ts those that the guest gets. A program gets none.

#include <pthread.h>
#include <sys/random.h>
#include <unistd.h>
#include <v8.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "channel.h"
#include "inbox.h"
#include "running_cell.h"
#include "seal/compile.h"

namespace sealrun {
namespace {

using namespace v8;
using Arguments = FunctionCallbackInfo<Value>;

// How long a cell that has nothing to do keeps its thread. A quick tool answers in 0.1 to 1 ms.
constexpr double kLingerMs = 3;

uint32_t ToUint32(Local<Value> value) { return value.As<Uint32>()->Value(); }

Local<String> Name(Isolate* isolate, const char* name) {
  return String::NewFromUtf8(isolate, name, NewStringType::kInternalized).ToLocalChecked();
}

// No message is longer than half of V8's longest string.
Local<String> ToString(Isolate* isolate, const std::string& text) {
  return String::NewFromUtf8(isolate, text.data(), NewStringType::kNormal, text.size())
      .ToLocalChecked();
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
enum GuestHook { kAdmit, kReceive, kNextStep, kStepEnded, kParse, kReceiveParsed, kRejections };

// One turn of a cell, on whichever thread isolated-vm has chosen.
class Turn {
 public:
  explicit Turn(const Arguments& args)
      : args_(args), isolate_(args.GetIsolate()), running_(ToUint32(args[0]), isolate_) {
    LimitStack(isolate_);
    current_ = this;
  }
  ~Turn() {
    current_ = nullptr;
    FlushMessages();
  }

  MaybeLocal<Value> CallGuest(GuestHook hook, std::vector<Local<Value>> values = {}) {
    return Call(Hook(hook), std::move(values));
  }

  // Keeps the guest's set of unhandled rejections, if it has one. Codex's cells ignore them.
  static void NoteRejection(PromiseRejectMessage message) {
    if (!current_) return;
    HandleScope scope(current_->isolate_);
    Local<Value> rejections = current_->Hook(kRejections);
    if (!rejections->IsSet()) return;
    TryCatch ignored(current_->isolate_);
    if (message.GetEvent() == kPromiseRejectWithNoHandler) {
      std::ignore = rejections.As<Set>()->Add(current_->context(), message.GetPromise());
    } else if (message.GetEvent() == kPromiseHandlerAddedAfterReject) {
      std::ignore = rejections.As<Set>()->Delete(current_->context(), message.GetPromise());
    }
    if (ignored.HasTerminated()) ignored.ReThrow();
  }

  // Runs a step and its microtasks, and tells the guest. False if the cell was terminated.
  template <typename Step>
  bool RunStep(Step step) {
    Local<Value> result, place = Undefined(isolate_);
    bool threw;
    {
      TryCatch caught(isolate_);
      threw = !step().ToLocal(&result);
      if (!threw) isolate_->PerformMicrotaskCheckpoint();
      if (caught.HasTerminated() || isolate_->IsExecutionTerminating()) return false;
      if (threw) result = caught.Exception();
      if (threw && !caught.Message().IsEmpty()) place = PlaceOf(caught.Message());
    }
    return !CallGuest(kStepEnded, {Boolean::New(isolate_, threw), result, place}).IsEmpty();
  }

  // The loop is here, not in the guest, so that no frame lies beneath the program's own.
  void RunUntilIdle() {
    for (;;) {
      HandleScope scope(isolate_);
      Local<Value> step;
      if (!CallGuest(kNextStep).ToLocal(&step)) return;
      bool goes_on = step->IsNumber() ? AwaitWork(step.As<Number>()->Value())
                                      : RunStep([&] { return Call(step); });
      if (!goes_on) return;
    }
  }

  // Gives the guest any answers that come before its next timer is due. False if the turn is over.
  bool AwaitWork(double sleep_ms) {
    if (sleep_ms < 0) return End(sleep_ms);
    FlushMessages();
    auto answers = TakeAnswers(RunningCell::Current(), std::min(sleep_ms, kLingerMs));
    if (!answers) return false;
    if (answers->empty() && sleep_ms > kLingerMs) {
      QueueUsage(RunningCell::Current());
      return End(sleep_ms - kLingerMs);
    }
    std::vector<Local<Value>> values;
    for (Answer& answer : *answers) {
      values.insert(values.end(), {Integer::NewFromUnsigned(isolate_, answer.kind),
                                   Integer::NewFromUnsigned(isolate_, answer.number),
                                   ToString(isolate_, std::exchange(answer.text, {}))});
    }
    return !CallGuest(kReceive, std::move(values)).IsEmpty();
  }

  Local<Context> context() const { return isolate_->GetCurrentContext(); }

 private:
  Local<Value> Hook(GuestHook hook) {
    return args_.Data().As<Array>()->Get(context(), hook).FromMaybe<Value>(Undefined(isolate_));
  }

  Local<Value> PlaceOf(Local<Message> message) {
    Local<Value> file = message->GetScriptResourceName();
    if (!file->IsString()) return Undefined(isolate_);
    char position[32];
    std::snprintf(position, sizeof position, ":%d:%d",
                  message->GetLineNumber(context()).FromMaybe(0), message->GetStartColumn() + 1);
    return String::Concat(isolate_, file.As<String>(), ToString(isolate_, position));
  }

  bool End(double result) {
    args_.GetReturnValue().Set(result);
    return false;
  }

  MaybeLocal<Value> Call(Local<Value> function, std::vector<Local<Value>> values = {}) {
    return function.As<Function>()->Call(context(), Undefined(isolate_), values.size(),
                                         values.data());
  }

  static inline thread_local Turn* current_ = nullptr;
  const Arguments& args_;
  Isolate* isolate_;
  RunningCell running_;
};

// Reads `SealedProgram` of src/worker/sandbox.ts. No program has run in this context yet.
MaybeLocal<Module> CompileProgram(Isolate* isolate, Local<Value> program) {
  uint32_t cell = RunningCell::Current();
  if (program->IsString()) return CompileText(isolate, cell, program.As<String>());
  auto at = [&](Local<Value> list, uint32_t index) {
    return list.As<Array>()->Get(isolate->GetCurrentContext(), index).ToLocalChecked();
  };
  auto text_at = [&](Local<Value> list, uint32_t index) {
    String::Utf8Value text(isolate, at(list, index));
    return std::string(*text, text.length());
  };
  std::vector<SealedFile> files;
  BareImports bare;
  Local<Array> sealed = at(program, 0).As<Array>(), imports = at(program, 1).As<Array>();
  for (uint32_t index = 0; index < sealed->Length(); index += 2) {
    Local<Value> id = at(sealed, index);
    files.push_back({id->IsUint32() ? ToUint32(id) : 0, text_at(sealed, index + 1)});
  }
  for (uint32_t index = 0; index < imports->Length(); index += 2) {
    bare[text_at(imports, index)] = text_at(imports, index + 1);
  }
  return CompileSealed(isolate, cell, files, bare);
}

void Start(const Arguments& args) {
  Isolate* isolate = args.GetIsolate();
  Local<Value> setup_json = args[1], allows_eval = args[2], program = args[3];
  Turn turn(args);
  if (!allows_eval->IsTrue()) ForbidEval(isolate);
  if (turn.CallGuest(kAdmit, {setup_json}).IsEmpty()) return;
  auto evaluate = [&]() -> MaybeLocal<Value> {
    MaybeLocal<Module> module = CompileProgram(isolate, program);
    if (module.IsEmpty()) return {};
    return module.ToLocalChecked()->Evaluate(turn.context());
  };
  if (turn.RunStep(evaluate)) turn.RunUntilIdle();
}

void Resume(const Arguments& args) {
  Turn turn(args);
  if (args[1]->IsString() && turn.CallGuest(kReceiveParsed, {args[1]}).IsEmpty()) return;
  if (turn.AwaitWork(0)) turn.RunUntilIdle();
}

void Parse(const Arguments& args) {
  Local<Value> parsed;
  if (Turn(args).CallGuest(kParse, {args[1], args[2]}).ToLocal(&parsed))
    args.GetReturnValue().Set(parsed);
}

void Send(const Arguments& args) {
  Isolate* isolate = args.GetIsolate();
  if (ToUint32(args[0]) == kParsing) return;  // Only the compile step may say that.
  Local<String> text = args[2].As<String>();
  size_t size = text->Utf8LengthV2(isolate);
  auto bytes = std::make_unique_for_overwrite<char[]>(size);
  text->WriteUtf8V2(isolate, bytes.get(), size, String::WriteFlags::kReplaceInvalidUtf8);
  QueueMessage(ToUint32(args[0]), RunningCell::Current(), ToUint32(args[1]), {bytes.get(), size});
}

void Ask(const Arguments& args) {
  Send(args);
  FlushMessages();
  auto reply = TakeReply(RunningCell::Current());
  if (!reply) args.GetIsolate()->TerminateExecution();
  args.GetReturnValue().Set(ToString(args.GetIsolate(), std::move(reply).value_or("")));
}

void SendUsage(const Arguments&) { QueueUsage(RunningCell::Current()); }

MaybeLocal<Value> RunOwnScript(Isolate* isolate, const std::string& name) {
  Local<Script> script;
  if (!CompileOwnScript(isolate, name).ToLocal(&script)) return {};
  return script->Run(isolate->GetCurrentContext());
}

void Load(const Arguments& args) {
  Local<Value> library;
  String::Utf8Value name(args.GetIsolate(), args[0]);
  if (RunOwnScript(args.GetIsolate(), *name).ToLocal(&library)) args.GetReturnValue().Set(library);
}

void Shrink(const Arguments& args) { args.GetIsolate()->LowMemoryNotification(); }

void Terminate(const Arguments& args) { args.GetIsolate()->TerminateExecution(); }

void Now(const Arguments& args) {
  auto elapsed = std::chrono::steady_clock::now().time_since_epoch();
  args.GetReturnValue().Set(std::chrono::duration<double, std::milli>(elapsed).count());
}

// 256 bytes is the most that getentropy gives at once.
void FillRandom(const Arguments& args) {
  args.GetReturnValue().Set(false);
  if (!args[0]->IsUint8Array()) return;
  Local<Uint8Array> bytes = args[0].As<Uint8Array>();
  char* start = static_cast<char*>(bytes->Buffer()->Data()) + bytes->ByteOffset();
  size_t size = bytes->ByteLength();
  if (size > 65536) return;
  for (size_t done = 0; done < size; done += 256) {
    if (getentropy(start + done, std::min<size_t>(size - done, 256)) != 0) return;
  }
  args.GetReturnValue().Set(true);
}

// Passes every ordinary object off as the host's own, so that none of its members is read.
struct ShallowClone : ValueSerializer::Delegate {
  void ThrowDataCloneError(Local<String> message) override {
    Isolate::GetCurrent()->ThrowException(message);
  }
  bool HasCustomHostObject(Isolate*) override { return true; }
  Maybe<bool> IsHostObject(Isolate*, Local<Object>) override { return Just(true); }
  Maybe<bool> WriteHostObject(Isolate*, Local<Object>) override { return Just(true); }
};

// JavaScript cannot tell a proxy, or most objects with hidden state, from an ordinary object.
void IsCloneable(const Arguments& args) {
  Isolate* isolate = args.GetIsolate();
  Local<Value> value = args[0];
  args.GetReturnValue().Set(true);
  // V8 takes each of these, and would go on to read or copy what it holds.
  if (!value->IsObject() || value->IsArray() || value->IsMap() || value->IsSet() ||
      value->IsNativeError() || value->IsArrayBuffer() || value->IsArrayBufferView() ||
      value->IsStringObject()) {
    return;
  }
  ShallowClone delegate;
  ValueSerializer serializer(isolate, &delegate);
  TryCatch refusal(isolate);
  bool is_taken = serializer.WriteValue(isolate->GetCurrentContext(), value).FromMaybe(false);
  args.GetReturnValue().Set(is_taken);
  if (refusal.HasTerminated()) refusal.ReThrow();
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
  // isolated-vm's own would run each rejection's getters to copy it.
  isolate->SetPromiseRejectCallback(Turn::NoteRejection);
  isolate->SetHostInitializeImportMetaObjectCallback(nullptr);
  isolate->SetHostImportModuleDynamicallyCallback(RejectImport);
  // Node turns `import.source()` on, and V8 aborts on it if this callback is missing.
  isolate->SetHostImportModuleWithPhaseDynamicallyCallback(RejectImport);
  isolate->SetOOMErrorHandler(
      [](const char*, const OOMDetails&) { ExitOutOfMemory(RunningCell::Current()); });
  // V8 treats an array or table past its largest size as a fatal error, not as a lack of memory.
  V8::SetFatalErrorHandler([](const char*, int, const char* message) {
    if (std::string_view(message).starts_with("Fatal JavaScript invalid")) {
      ExitOutOfMemory(RunningCell::Current());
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
  Functions for_guest = {{"isFulfilled", IsFulfilled},
                         {"send", Send},
                         {"ask", Ask},
                         {"load", Load},
                         {"sendUsage", SendUsage},
                         {"terminate", Terminate},
                         {"now", Now},
                         {"fillRandom", FillRandom},
                         {"isCloneable", IsCloneable}};
  Local<Value> values[] = {Define(context, Object::New(isolate), for_guest), args[0]};
  Local<Value> install, hooks;
  if (RunOwnScript(isolate, "guest").ToLocal(&install) &&
      install.As<Function>()->Call(context, Undefined(isolate), 2, values).ToLocal(&hooks)) {
    Functions for_worker = {
        {"start", Start}, {"resume", Resume}, {"parse", Parse}, {"shrink", Shrink}};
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
