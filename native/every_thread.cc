#include "every_thread.h"

#ifdef __linux__

#include <dirent.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <set>
#include <string>

namespace sealrun {
namespace {

// The wait is counted in naps and not by the clock, so that a frozen process does not use it up.
constexpr useconds_t kNapMicroseconds = 200;
constexpr int kMostNaps = 10'000;
constexpr size_t kMostThreads = 4096;

// A handler may outlive the call that gave up on it, so nothing that it touches is on a stack.
std::atomic<bool (*)()> bind_thread;
std::atomic<bool> has_failed;
std::atomic<size_t> bound_count;
std::atomic<pid_t> bound[kMostThreads];

pid_t OwnThread() { return syscall(SYS_gettid); }

bool Signal(pid_t thread, int name) { return syscall(SYS_tgkill, getpid(), thread, name) == 0; }

void OnSignal(int) {
  int interrupted_errno = errno;
  size_t slot = bind_thread.load()() ? bound_count++ : kMostThreads;
  if (slot < kMostThreads) {
    bound[slot] = OwnThread();
  } else {
    has_failed = true;
  }
  errno = interrupted_errno;
}

std::set<pid_t> BoundThreads() {
  std::set<pid_t> threads(bound, bound + std::min(bound_count.load(), kMostThreads));
  threads.erase(0);  // A slot that has been taken, but not yet filled.
  return threads;
}

// The last number on a line of a status file in /proc, or 0 if there is none.
int StatusNumber(const std::string& directory, const std::string& field) {
  FILE* file = fopen((directory + "/status").c_str(), "re");
  if (!file) return 0;
  int number = 0;
  char* text = nullptr;
  size_t capacity = 0;
  while (number == 0 && getline(&text, &capacity, file) > 0) {
    std::string line = text;
    if (line.starts_with(field + ":\t")) number = atoi(text + line.rfind('\t'));
  }
  free(text);
  fclose(file);
  return number;
}

// Signals the threads that are not yet in `signalled`. The listing may miss some.
bool SignalNewThreads(std::set<pid_t>& signalled) {
  std::unique_ptr<DIR, int (*)(DIR*)> tasks(opendir("/proc/self/task"), closedir);
  if (!tasks) return false;
  while (dirent* entry = readdir(tasks.get())) {
    if (entry->d_name[0] == '.') continue;
    // /proc may belong to an outer PID namespace, where threads have other numbers than here.
    pid_t thread = StatusNumber(std::string("/proc/self/task/") + entry->d_name, "NSpid");
    if (thread == 0 || thread == OwnThread() || signalled.contains(thread)) continue;
    if (Signal(thread, SIGRTMAX)) signalled.insert(thread);
  }
  return true;
}

bool IsAlive(pid_t thread) { return Signal(thread, 0); }

// The order matters. A thread that was bound before the kernel counted, and is alive afterwards,
// was among those counted. If these and the caller make up the count, no other thread existed at
// that moment, and every later one descends from a bound thread.
bool AreAllOthersBound() {
  std::set<pid_t> threads = BoundThreads();
  int count = StatusNumber("/proc/self", "Threads");
  return std::count_if(threads.begin(), threads.end(), IsAlive) + 1 == count;
}

bool BindOtherThreads() {
  std::set<pid_t> signalled;
  for (int nap = 0; nap < kMostNaps && !has_failed; nap++) {
    std::set<pid_t> answered = BoundThreads();
    auto is_awaited = [&](pid_t thread) { return !answered.contains(thread) && IsAlive(thread); };
    if (std::none_of(signalled.begin(), signalled.end(), is_awaited)) {
      if (AreAllOthersBound()) return true;
      if (!SignalNewThreads(signalled)) return false;
    }
    usleep(kNapMicroseconds);
  }
  return false;
}

}  // namespace

bool BindEveryThread(bool (*bind)()) {
  bind_thread = bind;
  struct sigaction action = {};
  action.sa_handler = OnSignal;
  action.sa_flags = SA_RESTART;
  bool are_others_bound = sigaction(SIGRTMAX, &action, nullptr) == 0 && BindOtherThreads();
  signal(SIGRTMAX, SIG_IGN);  // This also discards the signals that are still pending.
  return bind() && are_others_bound;
}

}  // namespace sealrun

#endif
