// Kills a worker whose private memory passes a ceiling. V8's heap limit misses some memory, and
// cannot interrupt some allocations. The watch has its own thread, so that it holds while the
// application's event loop is busy.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "seal/descriptor.h"

namespace sealrun {

// The CPU time that a process has used, or zero if that cannot be read.
double ProcessCpuMs(uint32_t pid);

class MemoryWatch {
 public:
  // `proc_entry` is the name of the process in /proc, which may number processes differently.
  // Throws std::runtime_error if the process cannot be watched.
  MemoryWatch(pid_t pid, const std::string& proc_entry);
  ~MemoryWatch();

  // Zero once the process has ended. Empty if it cannot be read, which passes any ceiling.
  std::optional<uint64_t> PrivateBytes() const;
  void SetCeiling(uint64_t bytes);
  bool has_killed() const { return has_killed_; }

 private:
  void Run();

  pid_t pid_;
  Descriptor statm_;
  std::mutex mutex_;
  std::condition_variable changed_;
  uint64_t ceiling_ = UINT64_MAX;
  bool is_stopping_ = false;
  std::atomic<bool> has_killed_ = false;
  std::thread thread_;
};

}  // namespace sealrun
