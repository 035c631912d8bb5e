#include "compile.h"

#include <map>
#include <memory>
#include <string>

#include "../channel.h"
#include "digest.h"
#include "sealed_buffer.h"

namespace sealrun {
namespace {

using namespace v8;

// Lets V8 read a sealed buffer in place. One-byte strings are Latin-1, so this is for ASCII only.
class SealedAscii final : public String::ExternalOneByteStringResource {
 public:
  explicit SealedAscii(std::shared_ptr<const SealedBuffer> buffer) : buffer_(std::move(buffer)) {}
  const char* data() const override { return buffer_->data(); }
  size_t length() const override { return buffer_->size(); }

 private:
  std::shared_ptr<const SealedBuffer> buffer_;
};

using CachedData = ScriptCompiler::CachedData;

// Every isolate reads the same text, which lasts as long as the process.
struct OwnScript final : String::ExternalOneByteStringResource {
  const char* data() const override { return text.data(); }
  size_t length() const override { return text.size(); }
  void Dispose() override {}

  std::string text;
  std::unique_ptr<CachedData> cache;
};

auto& own_scripts = *new std::map<std::string, OwnScript>;

bool IsAscii(std::string_view bytes) {
  unsigned char all = 0;
  for (unsigned char byte : bytes) all |= byte;
  return all < 0x80;
}

// Flushed at once, so the runtime holds the report even if the program kills this process. No
// answer is awaited: the runtime's check withholds a program's effects, and does not delay its
// parse.
void Report(std::string_view parser_input) {
  QueueMessage(kParsing, parser_input.size(), Sha256(parser_input));
  FlushMessages();
}

MaybeLocal<String> InPlace(Isolate* isolate, const std::shared_ptr<const SealedBuffer>& buffer) {
  Local<String> text;
  if (!String::NewExternalOneByte(isolate, new SealedAscii(buffer)).ToLocal(&text)) return {};
  const auto* held = text->GetExternalOneByteStringResource();
  if (!held || held->data() != buffer->data() || held->length() != buffer->size()) return {};
  Report({held->data(), held->length()});
  return text;
}

// V8 has no UTF-8 strings. The report is of V8's own string, encoded back to UTF-8, so it differs
// from the buffer's digest if the conversion dropped or replaced anything.
MaybeLocal<String> Transcoded(Isolate* isolate, const SealedBuffer& buffer) {
  Local<String> text;
  if (!String::NewFromUtf8(isolate, buffer.data(), NewStringType::kNormal, buffer.size())
           .ToLocal(&text)) {
    return {};
  }
  std::string encoded(text->Utf8LengthV2(isolate), 0);
  text->WriteUtf8V2(isolate, encoded.data(), encoded.size());
  Report(encoded);
  return text;
}

Local<String> ToString(Isolate* isolate, const std::string& text) {
  return String::NewFromUtf8(isolate, text.data(), NewStringType::kNormal, text.size())
      .ToLocalChecked();
}

// The modules of one cell. An import can lead only to one of them.
class ModuleGraph {
 public:
  ModuleGraph(Isolate* isolate, const BareImports& bare) : isolate_(isolate), bare_(bare) {}

  // No code cache is offered, so V8 really parses the text.
  bool Parse(Local<String> text, const std::string& path) {
    ScriptOrigin origin(ToString(isolate_, path.empty() ? "exec_main.mjs" : path), 0, 0, false, -1,
                        {}, false, false, /*is_module=*/true);
    ScriptCompiler::Source source(text, origin);
    Local<Module> module;
    if (!ScriptCompiler::CompileModule(isolate_, &source).ToLocal(&module)) return false;
    if (entry_.IsEmpty()) entry_ = module;
    modules_[path] = module;
    paths_[module->ScriptId()] = path;
    return true;
  }

  // V8 would look only at the files that the entry reaches.
  MaybeLocal<Module> Link() {
    for (auto& [path, module] : modules_) {
      if (!CheckImports(module)) return {};
    }
    linking_ = this;
    auto resolve = [](Local<Context>, Local<String> specifier, Local<FixedArray>,
                      Local<Module> importer) { return linking_->Find(specifier, importer); };
    bool is_linked = entry_->InstantiateModule(isolate_->GetCurrentContext(), resolve).IsJust();
    return is_linked ? entry_ : MaybeLocal<Module>();
  }

 private:
  MaybeLocal<Module> Find(Local<String> specifier, Local<Module> importer) {
    String::Utf8Value text(isolate_, specifier);
    std::string path = ResolveImport({*text, static_cast<size_t>(text.length())},
                                     paths_[importer->ScriptId()], bare_);
    auto found = path.empty() ? modules_.end() : modules_.find(path);
    return found == modules_.end() ? MaybeLocal<Module>() : found->second;
  }

  bool CheckImports(Local<Module> module) {
    Local<FixedArray> requests = module->GetModuleRequests();
    for (int index = 0; index < requests->Length(); ++index) {
#if V8_MAJOR_VERSION >= 14
      auto request = requests->Get(index).As<ModuleRequest>();
#else
      auto request = requests->Get(isolate_->GetCurrentContext(), index).As<ModuleRequest>();
#endif
      bool is_plain = request->GetPhase() == ModuleImportPhase::kEvaluation &&
                      request->GetImportAttributes()->Length() == 0;
      if (is_plain && !Find(request->GetSpecifier(), module).IsEmpty()) continue;
      Local<String> prefix = ToString(isolate_, "Unsupported import in exec: ");
      isolate_->ThrowException(String::Concat(isolate_, prefix, request->GetSpecifier()));
      return false;
    }
    return true;
  }

  // V8's callback takes no data of ours.
  static inline ModuleGraph* linking_ = nullptr;
  Isolate* isolate_;
  const BareImports& bare_;
  Local<Module> entry_;
  std::map<std::string, Local<Module>> modules_;
  std::map<int, std::string> paths_;
};

}  // namespace

MaybeLocal<Module> CompileSealed(Isolate* isolate, const std::vector<SealedFile>& files,
                                 const BareImports& bare) {
  ModuleGraph graph(isolate, bare);
  for (const SealedFile& file : files) {
    MaybeLocal<String> text;
    if (auto buffer = SealedBuffer::Find(file.sealed_id)) {
      bool is_ascii = IsAscii({buffer->data(), buffer->size()});
      text = is_ascii ? InPlace(isolate, buffer) : Transcoded(isolate, *buffer);
    }
    if (text.IsEmpty()) isolate->ThrowError("the sealed buffer could not be given to the parser");
    if (text.IsEmpty() || !graph.Parse(text.ToLocalChecked(), file.path)) return {};
  }
  return graph.Link();
}

MaybeLocal<Module> CompileText(Isolate* isolate, Local<String> text) {
  if (SealedBuffer::WasEverSealed()) {
    isolate->ThrowError("a process that authenticates files parses no other text");
    return {};
  }
  QueueMessage(kParsing, 0);
  BareImports none;
  ModuleGraph graph(isolate, none);
  return graph.Parse(text, "") ? graph.Link() : MaybeLocal<Module>();
}

void AddOwnScript(const std::string& name, std::string text) {
  own_scripts[name].text = std::move(text);
}

// It is compiled in full, once. A lazy compile would leave each cell to compile what it calls.
MaybeLocal<Script> CompileOwnScript(Isolate* isolate, const std::string& name) {
  OwnScript& own = own_scripts.at(name);
  auto& cache = own.cache;
  bool is_cached = cache && cache->CompatibilityCheck(isolate) == CachedData::kSuccess;
  ScriptCompiler::Source source(String::NewExternalOneByte(isolate, &own).ToLocalChecked(),
                                ScriptOrigin(String::NewFromUtf8Literal(isolate, "sealrun:guest")),
                                is_cached ? new CachedData(cache->data, cache->length) : nullptr);
  auto options = is_cached ? ScriptCompiler::kConsumeCodeCache : ScriptCompiler::kEagerCompile;
  Local<Script> script;
  if (!ScriptCompiler::Compile(isolate->GetCurrentContext(), &source, options).ToLocal(&script)) {
    return {};
  }
  if (!is_cached) cache.reset(ScriptCompiler::CreateCodeCache(script->GetUnboundScript()));
  return script;
}

// AllowCodeGenerationFromStrings(false) is not enough: isolated-vm's callback allows it again.
void ForbidEval(Isolate* isolate) {
  isolate->SetModifyCodeGenerationFromStringsCallback(
      [](Local<Context>, Local<Value>, bool) { return ModifyCodeGenerationFromStringsResult{}; });
}

}  // namespace sealrun
