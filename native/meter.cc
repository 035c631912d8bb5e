#include "meter.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdio>
#include <new>

#ifdef __linux__
#include <malloc.h>
#else
#include <malloc/malloc.h>
#define malloc_usable_size malloc_size
#endif

#include "channel.h"
#include "seal/descriptor.h"

namespace sealrun {
namespace {

constexpr int64_t kMiB = 1 << 20;
// How much a cell computes between two reports. Its queued output leaves as often.
constexpr int kTickMicroseconds = 10'000;
// Dead contexts are not worth collecting: past this much heap, a new worker is cheaper.
constexpr int64_t kMostReusedBytes = 8 * kMiB;
// A collection cannot be interrupted, and one of a larger heap would delay an answer.
constexpr int64_t kMostShrunkBytes = 64 * kMiB;

v8::Isolate* isolate = nullptr;
int64_t limit_bytes = 0, most_resident_bytes = 0, began_microseconds = 0;
int64_t base_heap = 0, peak_heap = 0, base_resident = 0, resident = 0, shrunk_resident = 0;
int64_t icu_bytes = 0, least_icu_bytes = 0;
std::atomic<bool> is_stopping = false;

struct ProcessUsage {
  int64_t microseconds, peak_resident_bytes;
};

ProcessUsage OwnUsage() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  auto microseconds = [](timeval time) { return time.tv_sec * int64_t{1'000'000} + time.tv_usec; };
#ifndef __APPLE__
  usage.ru_maxrss *= 1024;
#endif
  return {microseconds(usage.ru_utime) + microseconds(usage.ru_stime), usage.ru_maxrss};
}

// A heap is at its fullest just before a collection, or when its cell pauses.
int64_t MeasureHeap() {
  v8::HeapStatistics heap;
  isolate->GetHeapStatistics(&heap);
  int64_t bytes = heap.used_heap_size() + heap.external_memory();
  base_heap = std::min(base_heap, bytes);
  peak_heap = std::max(peak_heap, bytes - base_heap);
  resident = heap.total_physical_size() + heap.external_memory();
  return bytes;
}

// Safe in a signal handler, so it goes by the heap's last measure.
void QueueMeasured(uint32_t kind) {
  auto [microseconds, peak_resident_bytes] = OwnUsage();
  if (peak_resident_bytes > most_resident_bytes) ExitWith(kOutOfMemory);
  char text[48] = {};
  char* end = std::to_chars(text, text + 20, microseconds - began_microseconds).ptr;
  *end++ = ' ';
  end =
      std::to_chars(end, end + 20, std::max<int64_t>(resident - base_resident + icu_bytes, 0)).ptr;
  QueueMessage(kind, peak_heap / 1024, {text, static_cast<size_t>(end - text)});
}

void Report() {
  QueueMeasured(kUsage);
  if (is_stopping) ExitWith(kReleased);
  FlushMessages();
}

// Code that is refused memory may give up in any way, so ask whether there is any left.
void ExitIfShortOfMemory() {
  void* room =
      mmap(nullptr, limit_bytes / 2, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (room == MAP_FAILED) ExitWith(kOutOfMemory);
  FlushMessages();
}

void Handle(int signal, void (*handler)(int), int flags) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = flags;
  sigfillset(&action.sa_mask);
  sigaction(signal, &action, nullptr);
}

// V8 treats an array or table past its largest size as a fatal error, not as a lack of memory.
void ExitIfTooLarge(std::string_view message) {
  if (message.find("Fatal JavaScript invalid") != message.npos) ExitWith(kOutOfMemory);
}

// The V8 of Node 26 tells some of those errors only to stderr, and then traps.
void OverhearStderr() {
#ifdef __GLIBC__
  cookie_io_functions_t functions{};
  functions.write = [](void*, const char* text, size_t size) -> ssize_t {
    ExitIfTooLarge({text, size});
    return size;
  };
  FILE* listener = fopencookie(nullptr, "w", functions);
  if (listener) setbuf(stderr = listener, nullptr);
#endif
}

void ReportDeaths() {
  OverhearStderr();
  isolate->SetOOMErrorHandler([](const char*, const v8::OOMDetails&) { ExitWith(kOutOfMemory); });
  std::set_new_handler([] { ExitWith(kOutOfMemory); });
  v8::V8::SetFatalErrorHandler([](const char*, int, const char* message) {
    ExitIfTooLarge(message);
    ExitIfShortOfMemory();
    ExitWith(kFatal, message);
  });
  // The signal then ends the worker, and the template says which it was.
  auto crash = [](int signal) {
    BetweenMessages(ExitIfShortOfMemory);
    raise(signal);
  };
  for (int signal : {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGABRT})
    Handle(signal, crash, SA_RESETHAND);
}

void Collect() {
  isolate->LowMemoryNotification();
#ifdef __GLIBC__
  malloc_trim(0);
#endif
  least_icu_bytes = icu_bytes;
}

bool HasIcuGrown() { return icu_bytes > least_icu_bytes + limit_bytes / 2; }

void* CountIcu(void* allocated, int64_t freed_bytes) {
  bool had_grown = HasIcuGrown();
  icu_bytes += static_cast<int64_t>(malloc_usable_size(allocated)) - freed_bytes;
  least_icu_bytes = std::min(least_icu_bytes, icu_bytes);
  if (!had_grown && HasIcuGrown()) {
    isolate->RequestInterrupt(
        [](v8::Isolate*, void*) {
          if (HasIcuGrown()) Collect();
        },
        nullptr);
  }
  return allocated;
}

// ICU's symbols end in its major version.
void* const icu_hook = [] {
  void* found = nullptr;
  for (int major = 70; major < 120 && !found; ++major) {
    found = dlsym(RTLD_DEFAULT, ("u_setMemoryFunctions_" + std::to_string(major)).c_str());
  }
  return found;
}();

// V8 does not count what ICU holds for an `Intl` object, and would leave gigabytes uncollected.
void CollectIcuGarbage() {
  using Hook = void(const void*, void* (*)(const void*, size_t),
                    void* (*)(const void*, void*, size_t), void (*)(const void*, void*), int*);
  int status = 0;
  if (!icu_hook) return;
  // A loop can make thousands before it takes an interrupt. V8 counts each use at a safe moment.
  isolate->SetUseCounterCallback([](v8::Isolate*, v8::Isolate::UseCounterFeature use) {
    bool is_intl = use >= v8::Isolate::kCollator && use <= v8::Isolate::kDateToLocaleTimeString;
    if (is_intl && HasIcuGrown()) Collect();
  });
  reinterpret_cast<Hook*>(icu_hook)(
      nullptr, [](const void*, size_t size) { return CountIcu(malloc(size), 0); },
      [](const void*, void* old, size_t size) {
        int64_t old_size = malloc_usable_size(old);
        return CountIcu(realloc(old, size), old_size);
      },
      [](const void*, void* old) {
        CountIcu(nullptr, malloc_usable_size(old));
        free(old);
      },
      &status);
}

// V8's own limit comes first. This one is for memory that V8 does not count, or cannot refuse.
bool LimitMemory() {
  int64_t room = 2 * limit_bytes;
  // For a kernel that ignores the limit below. The pages of Node's own code count as resident.
  most_resident_bytes = OwnUsage().peak_resident_bytes + room + 96 * kMiB;
#ifdef __linux__
  // If the machine runs out of memory, the kernel should end a worker and not the application.
  Descriptor score(open("/proc/self/oom_score_adj", O_WRONLY));
  std::ignore = write(score.get(), "1000", 4);
  char sizes[128] = {};
  rlim_t data_pages;
  std::ignore = read(Descriptor(open("/proc/self/statm", O_RDONLY)).get(), sizes, sizeof sizes - 1);
  bool is_known = sscanf(sizes, "%*s %*s %*s %*s %*s %lu", &data_pages) == 1;
  rlimit limit{};
  if (!is_known || getrlimit(RLIMIT_DATA, &limit) != 0) return false;
  limit.rlim_cur = limit.rlim_max = std::min(limit.rlim_cur, data_pages * getpagesize() + room);
  if (setrlimit(RLIMIT_DATA, &limit) != 0) return false;
#endif
  return true;
}

}  // namespace

bool StartMeter(v8::Isolate* own, uint32_t memory_mb) {
  isolate = own;
  limit_bytes = memory_mb * kMiB;
  ReportDeaths();
  CollectIcuGarbage();
  auto measure = [](v8::Isolate*, v8::GCType, v8::GCCallbackFlags) { MeasureHeap(); };
  isolate->AddGCPrologueCallback(measure);
  Handle(
      SIGPROF, [](int) { BetweenMessages(Report); }, SA_RESTART);
  Handle(
      SIGUSR2, [](int) { is_stopping = true, BetweenMessages(Report); }, SA_RESTART);
  return LimitMemory();
}

void BeginCell() {
  base_heap = INT64_MAX;
  peak_heap = 0;
  MeasureHeap();
  base_resident = shrunk_resident = resident;
  began_microseconds = OwnUsage().microseconds;
  itimerval ticks{{0, kTickMicroseconds}, {0, kTickMicroseconds}};
  setitimer(ITIMER_PROF, &ticks, nullptr);
}

void QueueUsage(uint32_t kind) {
  MeasureHeap();
  QueueMeasured(kind);
}

void ShrinkIfWorthwhile() {
  if (MeasureHeap() > kMostShrunkBytes) return;
  if (resident - base_resident < 2 * (shrunk_resident - base_resident) + 2 * kMiB) return;
  Collect();
  QueueUsage(kResting);
  FlushMessages();
  shrunk_resident = resident;
}

bool EndCell() {
  // A tick between two cells would report this one's usage as the next one's.
  itimerval never{};
  setitimer(ITIMER_PROF, &never, nullptr);
  return MeasureHeap() + icu_bytes < std::min(kMostReusedBytes, limit_bytes / 8);
}

}  // namespace sealrun
