#include "running_cell.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <time.h>
#include <v8.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>

#include "channel.h"

#ifdef __APPLE__
#include <mach/mach.h>
#endif
#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace sealrun {
namespace {

struct Usage {
  // These three describe the turn that is under way. The isolate is null between turns.
  v8::Isolate* isolate = nullptr;
  pthread_t thread{};
  double turn_began_ms = 0;

  double earlier_turns_ms = 0;
  // The least that the heap has held: the guest, and what earlier cells of the isolate left.
  size_t base_heap = SIZE_MAX;
  // A cell's text may be parsed in another isolate, which has a base of its own.
  v8::Isolate* measured = nullptr;
  size_t peak_heap = 0;
};

std::mutex mutex;
std::unordered_map<uint32_t, Usage> cells;
thread_local uint32_t current_cell = 0;

double ThreadCpuMs(pthread_t thread) {
#ifdef __APPLE__
  thread_basic_info_data_t info{};
  mach_msg_type_number_t count = THREAD_BASIC_INFO_COUNT;
  thread_info(pthread_mach_thread_np(thread), THREAD_BASIC_INFO,
              reinterpret_cast<thread_info_t>(&info), &count);
  return (info.user_time.seconds + info.system_time.seconds) * 1e3 +
         (info.user_time.microseconds + info.system_time.microseconds) / 1e3;
#else
  clockid_t clock;
  timespec time;
  // Without this clock no CPU limit would hold.
  if (pthread_getcpuclockid(thread, &clock) != 0 || clock_gettime(clock, &time) != 0) abort();
  return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
#endif
}

double CpuMs(const Usage& usage) {
  double this_turn_ms = usage.isolate ? ThreadCpuMs(usage.thread) - usage.turn_began_ms : 0;
  return usage.earlier_turns_ms + this_turn_ms;
}

// A heap is at its fullest just before a collection, or at the end of a turn.
void MeasureHeap(v8::Isolate* isolate, v8::GCType = {}, v8::GCCallbackFlags = {}) {
  v8::HeapStatistics heap;
  isolate->GetHeapStatistics(&heap);
  size_t bytes = heap.used_heap_size() + heap.external_memory();
  std::lock_guard lock(mutex);
  Usage& usage = cells[current_cell];
  if (std::exchange(usage.measured, isolate) != isolate) usage.base_heap = SIZE_MAX;
  usage.base_heap = std::min(usage.base_heap, bytes);
  usage.peak_heap = std::max(usage.peak_heap, bytes - usage.base_heap);
}

void Collect(v8::Isolate* isolate, void*) {
  isolate->LowMemoryNotification();
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

template <typename Act>
void IfRunning(uint32_t cell, Act act) {
  std::lock_guard lock(mutex);
  auto found = cells.find(cell);
  if (found != cells.end() && found->second.isolate) act(found->second);
}

}  // namespace

RunningCell::RunningCell(uint32_t cell, v8::Isolate* isolate) : isolate_(isolate) {
  current_cell = cell;
  MeasureHeap(isolate);
  isolate->AddGCPrologueCallback(MeasureHeap);
  std::lock_guard lock(mutex);
  Usage& usage = cells[cell];
  usage.isolate = isolate;
  usage.thread = pthread_self();
  usage.turn_began_ms = ThreadCpuMs(usage.thread);
}

RunningCell::~RunningCell() {
  isolate_->RemoveGCPrologueCallback(MeasureHeap);
  std::lock_guard lock(mutex);
  Usage& usage = cells[current_cell];
  usage.earlier_turns_ms = CpuMs(usage);
  usage.isolate = nullptr;
  current_cell = 0;
}

uint32_t RunningCell::Current() { return current_cell; }

double CpuMs(uint32_t cell) {
  std::lock_guard lock(mutex);
  return CpuMs(cells[cell]);
}

void QueueUsage(uint32_t cell) {
  if (cell == current_cell) MeasureHeap(v8::Isolate::GetCurrent());
  std::unique_lock lock(mutex);
  const Usage& usage = cells[cell];
  auto microseconds = static_cast<uint64_t>(CpuMs(usage) * 1000);
  uint32_t kibibytes = usage.peak_heap / 1024;
  lock.unlock();
  QueueMessage(kUsage, cell, kibibytes, std::to_string(microseconds));
}

void ForgetCell(uint32_t cell) {
  std::lock_guard lock(mutex);
  cells.erase(cell);
}

void RequestCollection(uint32_t cell) {
  IfRunning(cell, [](const Usage& usage) { usage.isolate->RequestInterrupt(Collect, nullptr); });
}

// The thread lowers its own priority, in a signal handler, because the seccomp filter could not
// tell a sibling thread from another process.
void LowerPriority([[maybe_unused]] uint32_t cell) {
#ifdef __linux__
  struct sigaction action {};
  action.sa_flags = SA_RESTART;
  action.sa_handler = [](int) {
    int saved_errno = errno;
    setpriority(PRIO_PROCESS, 0, 19);
    errno = saved_errno;
  };
  sigaction(SIGURG, &action, nullptr);
  IfRunning(cell, [](const Usage& usage) { pthread_kill(usage.thread, SIGURG); });
#endif
}

}  // namespace sealrun
