#include "channel.h"

#include <poll.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "seal/descriptor.h"

namespace sealrun {
namespace {

static_assert(std::endian::native == std::endian::little, "headers are little-endian");

struct Header {
  uint32_t size, kind, number;
};

constexpr size_t kBufferBytes = 64 * 1024;

char outgoing[kBufferBytes], incoming[kBufferBytes];
size_t queued_bytes = 0;
std::string_view unread;
std::atomic<bool> is_writing = false;
std::atomic<void (*)()> deferred = nullptr;

// Keeps signal handlers out of the outgoing buffer.
struct Writing {
  Writing() {
    while (is_writing.exchange(true))
      ;
  }
  ~Writing() {
    is_writing = false;
    if (auto act = deferred ? deferred.exchange(nullptr) : nullptr) act();
  }
};

void Write(std::string_view bytes) {
  while (!bytes.empty()) {
    ssize_t count = RetryIfInterrupted([&] { return write(kChannel, bytes.data(), bytes.size()); });
    if (count < 0) _exit(EXIT_FAILURE);
    bytes.remove_prefix(count);
  }
}

void Append(std::string_view bytes) {
  if (queued_bytes + bytes.size() > kBufferBytes) Write({outgoing, std::exchange(queued_bytes, 0)});
  if (bytes.size() > kBufferBytes) return Write(bytes);
  queued_bytes += bytes.copy(outgoing + queued_bytes, bytes.size());
}

void ReadExactly(char* into, size_t size) {
  while (size > 0) {
    if (unread.empty()) {
      ssize_t count = RetryIfInterrupted([] { return read(kChannel, incoming, kBufferBytes); });
      if (count <= 0) _exit(EXIT_SUCCESS);
      unread = {incoming, static_cast<size_t>(count)};
    }
    size_t count = unread.copy(into, size);
    unread.remove_prefix(count);
    into += count;
    size -= count;
  }
}

}  // namespace

bool HasReceived() { return !unread.empty(); }

std::optional<Incoming> Receive(int wait_ms) {
  pollfd channel{kChannel, POLLIN, 0};
  if (unread.empty() && wait_ms >= 0 && poll(&channel, 1, wait_ms) <= 0) return {};
  Header header;
  ReadExactly(reinterpret_cast<char*>(&header), sizeof header);
  Incoming message{header.kind, header.number, std::string(header.size, 0)};
  ReadExactly(message.text.data(), header.size);
  return message;
}

void QueueMessage(uint32_t kind, uint32_t number, std::string_view text) {
  Writing writing;
  Header header{static_cast<uint32_t>(text.size()), kind, number};
  Append({reinterpret_cast<const char*>(&header), sizeof header});
  Append(text);
}

void FlushMessages() {
  Writing writing;
  Write({outgoing, std::exchange(queued_bytes, 0)});
}

void BetweenMessages(void (*act)()) {
  int saved_errno = errno;
  if (is_writing)
    deferred = act;
  else
    act();
  errno = saved_errno;
}

void ExitWith(uint32_t kind, std::string_view text) {
  QueueMessage(kind, 0, text);
  FlushMessages();
  _exit(EXIT_SUCCESS);  // Node's own exit would wait for threads that a fork does not have.
}

}  // namespace sealrun
