#include "channel.h"

#include <bit>
#include <cstdlib>
#include <mutex>
#include <string>

#include "seal/descriptor.h"

namespace sealrun {
namespace {

static_assert(std::endian::native == std::endian::little, "headers are little-endian");

constexpr int kChannel = 3;
constexpr size_t kBatchBytes = 64 * 1024;

std::mutex mutex;
std::string queued;

void Write(std::string_view bytes) {
  while (!bytes.empty()) {
    ssize_t count = RetryIfInterrupted([&] { return write(kChannel, bytes.data(), bytes.size()); });
    if (count < 0) _exit(EXIT_FAILURE);
    bytes.remove_prefix(count);
  }
}

}  // namespace

void QueueMessage(uint32_t kind, uint32_t cell, uint32_t number, std::string_view text) {
  uint32_t header[] = {static_cast<uint32_t>(text.size()), kind, cell, number};
  std::lock_guard lock(mutex);
  queued.append(reinterpret_cast<const char*>(header), sizeof header);
  if (queued.size() + text.size() < kBatchBytes) {
    queued.append(text);
    return;
  }
  Write(queued);
  Write(text);
  queued.clear();
}

void FlushMessages() {
  std::lock_guard lock(mutex);
  Write(queued);
  queued.clear();
}

void ExitOutOfMemory(uint32_t cell) {
  QueueMessage(kOutOfMemory, cell, 0, {});
  FlushMessages();
  _exit(EXIT_FAILURE);
}

}  // namespace sealrun
