#include "channel.h"

#include <sys/uio.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <mutex>

#include "descriptor.h"

namespace sealrun {
namespace {

static_assert(std::endian::native == std::endian::little, "headers are little-endian");

constexpr int kChannel = 3;
constexpr uint32_t kOutOfMemory = 0;

std::mutex channel_mutex;

}  // namespace

void SendMessage(uint32_t kind, uint32_t cell, uint32_t number, std::string_view text) {
  uint32_t header[] = {static_cast<uint32_t>(text.size()), kind, cell, number};
  iovec parts[] = {{header, sizeof header}, {const_cast<char*>(text.data()), text.size()}};
  std::lock_guard lock(channel_mutex);
  while (parts[0].iov_len + parts[1].iov_len > 0) {
    ssize_t written = RetryIfInterrupted([&] { return writev(kChannel, parts, 2); });
    if (written < 0) _exit(EXIT_FAILURE);
    for (iovec& part : parts) {
      size_t taken = std::min<size_t>(written, part.iov_len);
      part = {static_cast<char*>(part.iov_base) + taken, part.iov_len - taken};
      written -= taken;
    }
  }
}

void ExitOutOfMemory(uint32_t cell) {
  SendMessage(kOutOfMemory, cell, 0, {});
  _exit(EXIT_FAILURE);
}

}  // namespace sealrun
