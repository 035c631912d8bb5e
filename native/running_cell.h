// What each cell has used, and the thread and isolate on which it is running just now.
#pragma once

#include <cstdint>

namespace v8 {
class Isolate;
}

namespace sealrun {

// Marks the calling thread as running a cell, for as long as this lives.
class RunningCell {
 public:
  RunningCell(uint32_t cell, v8::Isolate* isolate);
  RunningCell(const RunningCell&) = delete;
  RunningCell& operator=(const RunningCell&) = delete;
  ~RunningCell();

  // Zero on a thread that runs no cell.
  static uint32_t Current();

 private:
  v8::Isolate* isolate_;
};

// By the clocks of the threads that have run the cell. The process's clock counts other cells too.
double CpuMs(uint32_t cell);

// Queues the cell's `usage` message.
void QueueUsage(uint32_t cell);

void ForgetCell(uint32_t cell);

// V8 does not count the memory that ICU holds for an `Intl` object, so it can leave gigabytes of
// them uncollected. This forces a collection, if the cell is running.
void RequestCollection(uint32_t cell);

// Gives the cell's thread the lowest priority for good, if the cell is running. Linux only.
void LowerPriority(uint32_t cell);

}  // namespace sealrun
