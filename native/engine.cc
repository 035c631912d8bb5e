// The addon's second door: what runs inside a cell's isolate, loaded by isolated-vm's NativeModule.
// It drives a cell's event loop. src/worker/sandbox.ts describes the functions that the worker
// gets, and src/worker/guest/engine.ts those that the guest gets. A program gets none.

#include "engine.h"

#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>
#include <v8.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <deque>
#include <tuple>
#include <utility>
#include <vector>

#include "channel.h"
#include "meter.h"
#include "seal/compile.h"

namespace sealrun {
namespace {

using namespace v8;
using Arguments = FunctionCallbackInfo<Value>;

// A cell that has waited this long reports its usage. A quick tool answers in 0.1 to 1 ms.
constexpr double kPauseMs = 3;
// One that has waited this long gives back the memory of its garbage.
constexpr double kRestMs = 500;
// Answers become the arguments of one call, which can take only so many.
constexpr size_t kMostAnswers = 512;
// As in src/worker/guest/engine.ts.
constexpr double kCellCompleted = -2, kNeedsParser = -3;

std::optional<Incoming> start;
// Those that came while the cell was waiting for a reply.
std::deque<Incoming> answers;

double NowMs() {
  auto elapsed = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double, std::milli>(elapsed).count();
}

// False if none has come by then.
bool AwaitAnswer(double until_ms) {
  do {
    double wait_ms = std::clamp(std::ceil(until_ms - NowMs()), 0.0, 1e9);
    if (auto answer = answers.empty() ? Receive(wait_ms) : std::nullopt) {
      answers.push_back(std::move(*answer));
    }
  } while (answers.empty() && NowMs() < until_ms);
  return !answers.empty();
}

void Sleep(double sleep_ms) {
  double began_ms = NowMs();
  auto is_woken_within = [&](double most_ms) {
    FlushMessages();
    return AwaitAnswer(began_ms + std::min(sleep_ms, most_ms)) || sleep_ms <= most_ms;
  };
  if (is_woken_within(kPauseMs)) return;
  QueueUsage(kResting);
  if (is_woken_within(kRestMs)) return;
  ShrinkIfWorthwhile();
  AwaitAnswer(began_ms + sleep_ms);
}

uint32_t ToUint32(Local<Value> value) { return value.As<Uint32>()->Value(); }

Local<String> Name(Isolate* isolate, const char* name) {
  return String::NewFromUtf8(isolate, name, NewStringType::kInternalized).ToLocalChecked();
}

// No message is longer than half of V8's longest string.
Local<String> ToString(Isolate* isolate, std::string_view text) {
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
const uintptr_t stack_bytes = [] {
  rlimit limit{};
  getrlimit(RLIMIT_STACK, &limit);
  return std::min<rlim_t>(984 * 1024, limit.rlim_cur / 2);
}();

// The guest's functions, in the order in which its `install` returns them.
enum GuestHook { kAdmit, kReceive, kNextStep, kStepEnded, kParse, kReceiveParsed, kRejections };

// A cell's time in its isolate. Only a cell that needs the parser has more than one.
class Turn {
 public:
  explicit Turn(const Arguments& args) : args_(args), isolate_(args.GetIsolate()) {
    isolate_->SetStackLimit(reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - stack_bytes);
    current_ = this;
  }
  ~Turn() {
    current_ = nullptr;
    // Only isolated-vm terminates a cell, and only for its memory.
    if (isolate_->IsExecutionTerminating()) ExitWith(kOutOfMemory);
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

  // Runs a step and its microtasks, and tells the guest. False if the guest threw.
  template <typename Step>
  bool RunStep(Step step) {
    Local<Value> result, place = Undefined(isolate_);
    bool threw;
    {
      TryCatch caught(isolate_);
      threw = !step().ToLocal(&result);
      if (!threw) isolate_->PerformMicrotaskCheckpoint();
      if (caught.HasTerminated() || isolate_->IsExecutionTerminating()) ExitWith(kOutOfMemory);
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
    Sleep(sleep_ms);
    while (HasReceived() && answers.size() < kMostAnswers) answers.push_back(*Receive(0));
    std::vector<Local<Value>> values;
    for (; !answers.empty() && values.size() < 3 * kMostAnswers; answers.pop_front()) {
      const Incoming& answer = answers.front();
      values.insert(values.end(), {Integer::NewFromUnsigned(isolate_, answer.kind),
                                   Integer::NewFromUnsigned(isolate_, answer.number),
                                   ToString(isolate_, answer.text)});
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

  // The turn returns only if the worker has more to do.
  bool End(double result) {
    bool is_reusable = result == kCellCompleted && EndCell();
    if (!is_reusable && result != kNeedsParser) ExitWith(kReleased);
    args_.GetReturnValue().Set(result);
    return false;
  }

  MaybeLocal<Value> Call(Local<Value> function, std::vector<Local<Value>> values = {}) {
    return function.As<Function>()->Call(context(), Undefined(isolate_), values.size(),
                                         values.data());
  }

  static inline Turn* current_ = nullptr;
  const Arguments& args_;
  Isolate* isolate_;
};

// Reads `SealedSources` of src/worker/sandbox.ts. No program has run in this context yet.
MaybeLocal<Module> CompileProgram(Isolate* isolate, Local<Value> program) {
  if (program->IsUndefined()) {
    Local<String> text = ToString(isolate, std::string_view(start->text).substr(start->number));
    start->text = SetupJson();
    start->text.shrink_to_fit();
    return CompileText(isolate, text);
  }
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
  return CompileSealed(isolate, files, bare);
}

void Start(const Arguments& args) {
  Isolate* isolate = args.GetIsolate();
  Local<Value> allows_eval = args[0], program = args[1];
  BeginCell();
  Turn turn(args);
  if (!allows_eval->IsTrue()) ForbidEval(isolate);
  if (turn.CallGuest(kAdmit, {ToString(isolate, SetupJson())}).IsEmpty()) return;
  auto evaluate = [&]() -> MaybeLocal<Value> {
    MaybeLocal<Module> module = CompileProgram(isolate, program);
    if (module.IsEmpty()) return {};
    return module.ToLocalChecked()->Evaluate(turn.context());
  };
  if (turn.RunStep(evaluate)) turn.RunUntilIdle();
}

void Resume(const Arguments& args) {
  Turn turn(args);
  if (turn.CallGuest(kReceiveParsed, {args[0]}).IsEmpty()) return;
  if (turn.AwaitWork(0)) turn.RunUntilIdle();
}

void Parse(const Arguments& args) {
  Local<Value> parsed;
  if (Turn(args).CallGuest(kParse, {args[0], args[1]}).ToLocal(&parsed))
    args.GetReturnValue().Set(parsed);
}

void Send(const Arguments& args) {
  Isolate* isolate = args.GetIsolate();
  if (ToUint32(args[0]) == kParsing) return;  // Only the compile step may say that.
  Local<String> text = args[2].As<String>();
  size_t size = text->Utf8LengthV2(isolate);
  auto bytes = std::make_unique_for_overwrite<char[]>(size);
  text->WriteUtf8V2(isolate, bytes.get(), size, String::WriteFlags::kReplaceInvalidUtf8);
  QueueMessage(ToUint32(args[0]), ToUint32(args[1]), {bytes.get(), size});
}

void Ask(const Arguments& args) {
  Send(args);
  FlushMessages();
  Incoming reply;
  while ((reply = *Receive(-1)).kind != kReply) answers.push_back(std::move(reply));
  args.GetReturnValue().Set(ToString(args.GetIsolate(), reply.text));
}

void SendUsage(const Arguments&) { QueueUsage(kUsage); }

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

void Meter(const Arguments& args) {
  args.GetReturnValue().Set(StartMeter(args.GetIsolate(), ToUint32(args[0])));
}

void Exit(const Arguments&) { ExitWith(kReleased); }

void Now(const Arguments& args) { args.GetReturnValue().Set(NowMs()); }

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
      {"isFulfilled", IsFulfilled}, {"send", Send}, {"ask", Ask}, {"load", Load},
      {"sendUsage", SendUsage},     {"exit", Exit}, {"now", Now}, {"fillRandom", FillRandom},
      {"isCloneable", IsCloneable}};
  Local<Value> values[] = {Define(context, Object::New(isolate), for_guest), args[0]};
  Local<Value> install, hooks;
  if (RunOwnScript(isolate, "guest").ToLocal(&install) &&
      install.As<Function>()->Call(context, Undefined(isolate), 2, values).ToLocal(&hooks)) {
    Functions for_worker = {
        {"start", Start}, {"resume", Resume}, {"parse", Parse}, {"startMeter", Meter}};
    args.GetReturnValue().Set(Define(context, Object::New(isolate), for_worker, hooks));
  }
}

}  // namespace

bool AwaitStart(int wait_ms) {
  FlushMessages();
  // Answers to the calls that the last cell left open may still come first.
  answers.clear();
  do start = Receive(wait_ms);
  while (start && start->kind != kStart);
  return start.has_value();
}

std::string_view SetupJson() { return std::string_view(start->text).substr(0, start->number); }

extern "C" __attribute__((visibility("default"))) void InitForContext(Isolate* isolate,
                                                                      Local<Context> context,
                                                                      Local<Object> exports) {
  ReplaceCallbacks(isolate);
  Define(context, exports, {{"install", Install}});
}

}  // namespace sealrun
