// A worker's messages to its runtime (src/worker/messages.ts has the layout). Each isolate's thread
// writes its own, so output survives a busy loop or a crash, and a full pipe slows the cell down.
#pragma once

#include <cstdint>
#include <string_view>

namespace sealrun {

// Writes one whole message, from any thread. Ends the process if the runtime is gone.
void SendMessage(uint32_t kind, uint32_t cell, uint32_t number, std::string_view text);

// Says which cell exhausted the engine's memory, then ends the process.
[[noreturn]] void ExitOutOfMemory(uint32_t cell);

}  // namespace sealrun
