// A worker's messages to its runtime (src/ipc/messages.ts has the layout). Any thread may queue
// or flush, and order is kept. The writes block, so a full pipe slows a cell down.
#pragma once

#include <cstdint>
#include <string_view>

namespace sealrun {

// The kinds of `FromWorker` that only native code sends.
constexpr uint32_t kOutOfMemory = 0;
constexpr uint32_t kParsing = 3;
constexpr uint32_t kUsage = 18;

// Flushes by itself once enough is queued.
void QueueMessage(uint32_t kind, uint32_t cell, uint32_t number, std::string_view text);

// Ends the process if the runtime is gone.
void FlushMessages();

// Says which cell exhausted the engine's memory, then ends the process.
[[noreturn]] void ExitOutOfMemory(uint32_t cell);

}  // namespace sealrun
