#include "support.h"

#include <fcntl.h>

#include <fstream>

#include "descriptor.h"
#include "pause.h"

// The linker sends the reads of source_file.cc here: every other one is interrupted, the rest
// short.
extern "C" ssize_t __real_read(int file, void* buffer, size_t size);
extern "C" ssize_t __wrap_read(int file, void* buffer, size_t size) {
  static bool interrupt = false;
  interrupt = !interrupt;
  if (!interrupt) return __real_read(file, buffer, std::min(size, sealrun::test::kReadChunk));
  errno = EINTR;
  return -1;
}

void sealrun::Pause(const char* point) {
  if (test::on_pause) test::on_pause(point);
}

namespace sealrun::test {
namespace {

std::string CountDescriptors() {
  return std::to_string(std::distance(fs::directory_iterator("/proc/self/fd"), {}));
}

}  // namespace

std::function<void(const std::string&)> on_pause;

void ExpectEqual(const std::string& found, const std::string& expected, const std::string& what) {
  if (found == expected) return;
  throw std::runtime_error(what + ": expected <" + expected + ">, found <" + found + ">");
}

void Must(long result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
}

void Write(const fs::path& path, const std::string& content) { std::ofstream(path) << content; }

void ResetTree() {
  for (const auto& entry : fs::directory_iterator(".")) fs::remove_all(entry);
  fs::create_directory("root");
}

SourceResult ReadBeneathRoot(const std::string& path, uint64_t max_size) {
  Descriptor root(open("root", O_RDONLY | O_DIRECTORY));
  Must(root.get());
  std::string before = CountDescriptors();
  SourceResult result = ReadSourceFile({root.get(), path, {geteuid()}, false, max_size, {}, {}});
  ExpectEqual(CountDescriptors(), before, "open descriptors after reading " + path);
  return result;
}

std::string OutcomeOf(const SourceResult& result) {
  if (result.failed_check)
    return result.failed_check + std::string(result.buffer ? " and bytes" : "");
  return "read " + std::string(result.buffer->data(), result.buffer->size());
}

}  // namespace sealrun::test
