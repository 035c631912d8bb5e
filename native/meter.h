// What a cell uses, which is what its process uses. The kernel bounds its memory. The runtime is
// told its CPU time as it computes, and stops it with a signal.
#pragma once

#include <v8.h>

#include <cstdint>

namespace sealrun {

// Once in each worker, before it is confined. False if its memory cannot be bounded.
bool StartMeter(v8::Isolate* isolate, uint32_t memory_mb);

// Usage is counted from here.
void BeginCell();

// Queues a `usage` or `resting` message.
void QueueUsage(uint32_t kind);

// For a cell that is resting: its garbage would stay resident for as long as it waits.
void ShrinkIfWorthwhile();

// Returns whether the isolate holds so little that another cell may use it.
bool EndCell();

}  // namespace sealrun
