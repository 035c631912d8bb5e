#include "memory_watch.h"

#include <fcntl.h>
#include <signal.h>
#include <time.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <stdexcept>

#ifdef __APPLE__
#include <libproc.h>
#endif

namespace sealrun {
namespace {

// Faster than one thread can fault pages in, so a sleep never spans the room that is left.
constexpr uint64_t kFastestGrowthPerMs = 8 << 20;
constexpr uint64_t kLongestSleepMs = 100;

}  // namespace

double ProcessCpuMs(uint32_t pid) {
#ifdef __APPLE__
  rusage_info_v0 usage{};
  proc_pid_rusage(pid, RUSAGE_INFO_V0, reinterpret_cast<rusage_info_t*>(&usage));
  return (usage.ri_user_time + usage.ri_system_time) / 1e6;
#else
  clockid_t clock;
  timespec time;
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0) return 0;
  return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
#endif
}

MemoryWatch::MemoryWatch(pid_t pid, [[maybe_unused]] const std::string& proc_entry) : pid_(pid) {
#ifdef __linux__
  // The descriptor stays with this process, even if another is later given its id.
  std::string path = "/proc/" + proc_entry + "/statm";
  statm_ = Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!statm_) {
    std::string why = strerror(errno);
    throw std::runtime_error("its memory cannot be watched through " + path + ": " + why);
  }
#endif
  if (PrivateBytes().value_or(0) == 0) {
    throw std::runtime_error("its memory cannot be watched: the system reports none in use");
  }
  thread_ = std::thread(&MemoryWatch::Run, this);
}

MemoryWatch::~MemoryWatch() {
  {
    std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

std::optional<uint64_t> MemoryWatch::PrivateBytes() const {
#ifdef __APPLE__
  rusage_info_v0 usage;
  if (proc_pid_rusage(pid_, RUSAGE_INFO_V0, reinterpret_cast<rusage_info_t*>(&usage)) != 0)
    return errno == ESRCH ? std::optional<uint64_t>(0) : std::nullopt;
  return usage.ri_phys_footprint;
#else
  char text[128] = {};
  uint64_t resident, shared;
  auto read = [&] { return pread(statm_.get(), text, sizeof text - 1, 0); };
  if (RetryIfInterrupted(read) < 0 && errno == ESRCH) return 0;
  if (sscanf(text, "%*s %" SCNu64 " %" SCNu64, &resident, &shared) != 2) return std::nullopt;
  return (resident - shared) * getpagesize();
#endif
}

void MemoryWatch::SetCeiling(uint64_t bytes) {
  std::lock_guard lock(mutex_);
  if (bytes + kFastestGrowthPerMs < ceiling_) changed_.notify_one();
  ceiling_ = bytes;
}

void MemoryWatch::Run() {
  std::unique_lock lock(mutex_);
  while (!is_stopping_) {
    uint64_t used = PrivateBytes().value_or(UINT64_MAX);
    if (used > ceiling_) {
      has_killed_ = true;
      kill(pid_, SIGKILL);
      return;
    }
    uint64_t room_ms = (ceiling_ - used) / kFastestGrowthPerMs;
    changed_.wait_for(lock,
                      std::chrono::milliseconds(std::clamp<uint64_t>(room_ms, 1, kLongestSleepMs)));
  }
}

}  // namespace sealrun
