// Confines itself as a fork would, or as a whole Node with a thread of its own would. Prints
// whether Landlock was claimed, and how many threads could and could not read outside the root
// afterwards.
#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <string>
#include <thread>

#include "../../../native/channel.h"
#include "../../../native/confinement.h"

namespace {

std::atomic<bool> is_confined;
std::atomic<int> readers, refused;

void ReadOnceConfined() {
  while (!is_confined) usleep(5000);
  if (open("/dev/null", O_RDONLY) >= 0)
    readers++;
  else if (errno == EACCES)
    refused++;
}

}  // namespace

int main(int, char** arguments) {
  bool is_fork = std::string(arguments[1]) == "fork";
  // A confined process can write only to its channel.
  dup2(STDOUT_FILENO, sealrun::kChannel);
  dup2(open(arguments[2], O_RDONLY), sealrun::kRoot);
  // Root may use Landlock on a thread that lacks no_new_privs, which would hide a fault.
  if (getuid() == 0 && setuid(65534) != 0 && errno != EINVAL) return 1;

  std::thread earlier = is_fork ? std::thread() : std::thread(ReadOnceConfined);
  bool is_claimed = sealrun::Confine(true, is_fork).landlock;
  is_confined = true;
  ReadOnceConfined();
  std::thread(ReadOnceConfined).join();
  if (earlier.joinable()) earlier.join();
  // dprintf would seek, which the filter refuses.
  char line[64];
  int length = snprintf(line, sizeof line, "claimed %d, readers %d, refused %d\n", is_claimed,
                        readers.load(), refused.load());
  _exit(write(sealrun::kChannel, line, length) != length);
}
