// Confines itself while its threads do what the first argument names. Prints whether Landlock was
// claimed, and how many threads could and could not read a file outside the root afterwards.
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <string>
#include <thread>

#include "../../../native/confinement.h"

namespace {

std::atomic<bool> is_confined;
std::atomic<int> expected, readers, refused;

void ReadOnceConfined() {
  while (!is_confined) usleep(5000);
  (open("/dev/null", O_RDONLY) >= 0 ? readers : refused)++;
}

template <typename Work>
void Start(Work work) {
  expected++;
  std::thread([work] {
    work();
    ReadOnceConfined();
  }).detach();
}

void MaskSignals(int how) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(how, &all, nullptr);
}

// Returns once the confining thread has signalled this one, which has signals blocked.
void AwaitPendingSignal() {
  sigset_t pending;
  while (sigpending(&pending) == 0 && !sigismember(&pending, SIGRTMAX)) {
    usleep(1000);
  }
}

}  // namespace

int main(int, char** arguments) {
  std::string scenario = arguments[1];
  int root = open(arguments[2], O_RDONLY);
  // Root may use Landlock on a thread that lacks no_new_privs, which would hide a fault.
  if (getuid() == 0 && setuid(65534) != 0 && errno != EINVAL) return 1;

  Start([] {});
  MaskSignals(SIG_BLOCK);  // The next thread inherits this.
  Start([scenario] {
    if (scenario == "blocks") return;
    AwaitPendingSignal();
    if (scenario == "exits") {
      expected--;
      pthread_exit(nullptr);
    }
    // These start after the threads were listed, from a thread that is not yet bound.
    for (int i = 0; i < 8; i++) Start([] { MaskSignals(SIG_UNBLOCK); });
    MaskSignals(SIG_UNBLOCK);
  });
  MaskSignals(SIG_UNBLOCK);

  bool is_claimed = sealrun::Confine(root).landlock;
  is_confined = true;
  expected++;
  ReadOnceConfined();
  while (readers + refused < expected) usleep(1000);
  // dprintf would seek, which the filter refuses.
  char line[64];
  int length = snprintf(line, sizeof line, "claimed %d, readers %d, refused %d\n", is_claimed,
                        readers.load(), refused.load());
  _exit(write(1, line, length) != length);
}
