// V8 does not count the memory that ICU holds for an `Intl` object, so it can leave gigabytes of
// them uncollected. These let the worker force a collection in an isolate that is computing.
#pragma once

#include <cstdint>

namespace v8 {
class Isolate;
}

namespace sealrun {

// Marks an isolate as running a cell, for as long as this lives.
class RunningCell {
 public:
  RunningCell(uint32_t cell, v8::Isolate* isolate);
  RunningCell(const RunningCell&) = delete;
  RunningCell& operator=(const RunningCell&) = delete;
  ~RunningCell();

 private:
  uint32_t cell_;
};

// Does nothing unless the cell is running.
void RequestCollection(uint32_t cell);

}  // namespace sealrun
