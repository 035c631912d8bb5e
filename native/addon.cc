// The addon's first door: Node-API. src/addon/addon.ts types it and hands it checked values.

#include <fcntl.h>
#include <napi.h>
#include <sys/file.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>

#include "channel.h"
#include "confinement.h"
#include "engine.h"
#include "seal/binding.h"
#include "seal/compile.h"
#include "template.h"

namespace sealrun {
namespace {

using Arguments = const Napi::CallbackInfo&;

uint32_t ToUint32(Napi::Value value) { return value.As<Napi::Number>().Uint32Value(); }

template <typename Numbers>
Numbers ToNumbers(Napi::Value value) {
  Numbers numbers;
  auto list = value.As<Napi::Array>();
  for (uint32_t at = 0; at < list.Length(); ++at) numbers.insert(numbers.end(), ToUint32(list[at]));
  return numbers;
}

Napi::Error SystemError(Napi::Env env, int number) {
  auto error = Napi::Error::New(env, strerror(number));
  error.Set("errno", Napi::Number::New(env, -number));
  return error;
}

void AddScript(Arguments args) {
  auto text = args[1].As<Napi::Buffer<char>>();
  AddOwnScript(args[0].As<Napi::String>(), {text.Data(), text.Length()});
}

Napi::Value SocketPair(Arguments args) {
  int ends[2];
#ifdef SOCK_CLOEXEC
  constexpr int kType = SOCK_STREAM | SOCK_CLOEXEC;
#else
  constexpr int kType = SOCK_STREAM;
#endif
  if (socketpair(AF_UNIX, kType, 0, ends) != 0) throw SystemError(args.Env(), errno);
  auto result = Napi::Array::New(args.Env());
  for (uint32_t at : {0, 1}) result[at] = ends[at];
  return result;
}

void CloseSocket(Arguments args) { close(ToUint32(args[0])); }

void AskForFork(Arguments args) {
  int fault = RequestFork(ToUint32(args[0]), ToUint32(args[1]), ToUint32(args[2]),
                          ToNumbers<std::vector<int>>(args[3]));
  if (fault != 0) throw SystemError(args.Env(), fault);
}

Napi::Value Serve(Arguments args) {
  Forked forked = ServeForks(ToNumbers<std::set<uint32_t>>(args[0]));
  auto result = Napi::Object::New(args.Env());
  result["profile"] = forked.profile;
  result["isWorker"] = forked.is_worker;
  return result;
}

Napi::Value ConfineWorker(Arguments args) {
  Confinement confinement = Confine(args[0].ToBoolean(), args[1].ToBoolean());
  auto result = Napi::Object::New(args.Env());
  result["seccomp"] = confinement.seccomp;
  result["landlock"] = confinement.landlock;
  return result;
}

void Queue(Arguments args) {
  QueueMessage(ToUint32(args[0]), ToUint32(args[1]), args[2].As<Napi::String>().Utf8Value());
}

Napi::Value AwaitCell(Arguments args) {
  return Napi::Boolean::New(args.Env(), AwaitStart(args[0].As<Napi::Number>()));
}

Napi::Value GetSetupJson(Arguments args) {
  return Napi::String::New(args.Env(), SetupJson().data(), SetupJson().size());
}

void Exit(Arguments args) { ExitWith(ToUint32(args[0]), args[1].As<Napi::String>().Utf8Value()); }

Napi::Value SetLock(Arguments args) {
  int operation = args[1].As<Napi::Boolean>() ? LOCK_EX | LOCK_NB : LOCK_UN;
  bool is_done = flock(ToUint32(args[0]), operation) == 0;
  if (!is_done && errno != EWOULDBLOCK) throw SystemError(args.Env(), errno);
  return Napi::Boolean::New(args.Env(), is_done);
}

Napi::Object Init(Napi::Env env, Napi::Object exports) {
  exports["id"] = SEALRUN_ADDON_ID;
  exports["seal"] = SealBinding(env);
  exports["setLock"] = Napi::Function::New<SetLock>(env);
  exports["socketPair"] = Napi::Function::New<SocketPair>(env);
  exports["closeSocket"] = Napi::Function::New<CloseSocket>(env);
  exports["requestFork"] = Napi::Function::New<AskForFork>(env);
  exports["addScript"] = Napi::Function::New<AddScript>(env);
  exports["serveForks"] = Napi::Function::New<Serve>(env);
  exports["confine"] = Napi::Function::New<ConfineWorker>(env);
  exports["queue"] = Napi::Function::New<Queue>(env);
  exports["awaitStart"] = Napi::Function::New<AwaitCell>(env);
  exports["setupJson"] = Napi::Function::New<GetSetupJson>(env);
  exports["exitWith"] = Napi::Function::New<Exit>(env);
  return exports;
}

}  // namespace

NODE_API_MODULE(sealrun, Init)

}  // namespace sealrun
