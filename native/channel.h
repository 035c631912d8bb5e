// A worker's one socket, to its runtime. src/ipc/messages.ts has the layout of a message. Writes
// block, so a runtime that is behind slows its cell down. The worker ends when the socket closes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sealrun {

constexpr int kChannel = 3;
// A worker for a reference also has its root.
constexpr int kRoot = 4;

// The kinds of `FromWorker` and `ToWorker` that native code knows.
constexpr uint32_t kOutOfMemory = 0, kParsing = 3, kFatal = 14, kReleased = 15, kUsage = 18,
                   kResting = 19;
constexpr uint32_t kStart = 0, kReply = 5;

struct Incoming {
  uint32_t kind;
  uint32_t number;
  std::string text;
};

// Waits for a message to begin, for ever if `wait_ms` is negative. A signal can end the wait early.
std::optional<Incoming> Receive(int wait_ms);
// Whether `Receive` has bytes that it need not ask the kernel for.
bool HasReceived();

// Flushes by itself once enough is queued. Neither of these allocates.
void QueueMessage(uint32_t kind, uint32_t number, std::string_view text = {});
void FlushMessages();

// For a signal handler: calls `act` now, or else as soon as the interrupted message is whole.
void BetweenMessages(void (*act)());

// Sends all that is queued and this last message, and ends the process.
[[noreturn]] void ExitWith(uint32_t kind, std::string_view text = {});

}  // namespace sealrun
