#include "template.h"

#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <stdexcept>

#include "channel.h"
#include "seal/descriptor.h"

#ifdef __linux__
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#endif

namespace sealrun {
namespace {

// A request to fork has a profile, a command has a signal, and a report has a wait status.
struct Record {
  uint32_t id;
  int32_t value;
};

struct Envelope {
  Record record{};
  iovec bytes{&record, sizeof record};
  alignas(cmsghdr) char control[CMSG_SPACE(2 * sizeof(int))] = {};
  msghdr header{};

  Envelope() {
    header.msg_iov = &bytes;
    header.msg_iovlen = 1;
    header.msg_control = control;
    header.msg_controllen = sizeof control;
  }
};

}  // namespace

int RequestFork(int socket, uint32_t id, uint32_t profile, const std::vector<int>& descriptors) {
  Envelope envelope;
  size_t size = descriptors.size() * sizeof(int);
  envelope.record = {id, static_cast<int32_t>(profile)};
  envelope.header.msg_controllen = CMSG_SPACE(size);
  cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  rights->cmsg_len = CMSG_LEN(size);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), descriptors.data(), size);
  if (sendmsg(socket, &envelope.header, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0) return 0;
  // The template has ended, and its exit will say why.
  return errno == EPIPE || errno == ECONNRESET ? 0 : errno;
}

#ifdef __linux__
namespace {

// A worker's own two descriptors take the places of these.
constexpr int kRequests = kChannel, kCommands = kRoot;

std::map<uint32_t, pid_t> pids;

[[noreturn]] void EndAll() {
  for (auto [id, pid] : pids) kill(pid, SIGKILL);
  while (RetryIfInterrupted([] { return wait(nullptr); }) > 0)
    ;
  _exit(EXIT_SUCCESS);
}

void Tell(Record report) {
  if (RetryIfInterrupted([&] { return write(kCommands, &report, sizeof report); }) < 0) EndAll();
}

void Reap() {
  int status;
  for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
    // A worker that is suspended would keep its cell waiting for ever.
    if (WIFSTOPPED(status)) kill(pid, SIGKILL);
    std::erase_if(pids, [&](auto& worker) {
      if (worker.second == pid) Tell({worker.first, status});
      return worker.second == pid && !WIFSTOPPED(status);
    });
  }
}

// The signal 0 leaves a worker only the time that nothing else wants.
void Obey() {
  Record command;
  if (recv(kCommands, &command, sizeof command, MSG_WAITALL) != sizeof command) EndAll();
  auto found = pids.find(command.id);
  sched_param none{};
  if (found == pids.end()) return;
  if (command.value != 0)
    kill(found->second, command.value);
  else
    sched_setscheduler(found->second, SCHED_IDLE, &none);
}

// V8 marks each of its mappings MADV_DONTFORK. Shared ones that can be written, as the rings of
// libuv's io_uring can, must stay behind: every worker would have the same pages.
void InheritAllMemory() {
  FILE* maps = fopen("/proc/self/maps", "re");
  if (!maps) throw std::runtime_error("/proc/self/maps cannot be read");
  char mode[5];
  for (uintptr_t from, to; fscanf(maps, "%lx-%lx %4s%*[^\n]", &from, &to, mode) == 3;) {
    bool is_shared = mode[1] == 'w' && mode[3] == 's';
    madvise(reinterpret_cast<void*>(from), to - from, is_shared ? MADV_DONTFORK : MADV_DOFORK);
  }
  fclose(maps);
}

// True in the new worker.
bool Fork() {
  Envelope envelope;
  int given[] = {-1, -1};
  if (recvmsg(kRequests, &envelope.header, 0) != sizeof(Record)) EndAll();
  if (cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header)) {
    std::memcpy(given, CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
  }
  Descriptor socket(given[0]), root(given[1]);
  pid_t parent = getpid();
  errno = EMFILE;
  pid_t pid = envelope.header.msg_flags & MSG_CTRUNC ? -1 : fork();
  if (pid < 0) Tell({envelope.record.id, -errno});
  if (pid > 0) pids[envelope.record.id] = pid;
  if (pid != 0) return false;

  prctl(PR_SET_PDEATHSIG, SIGKILL);
  bool has_root = root ? dup2(root.get(), kRoot) >= 0 : close(kRoot) == 0;
  if (getppid() != parent || dup2(socket.get(), kChannel) < 0 || !has_root) _exit(EXIT_FAILURE);
  return true;
}

}  // namespace

Forked ServeForks(const std::set<uint32_t>& prepared) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  InheritAllMemory();
  // The signal is never blocked here, or the kernel would wake one of Node's threads to take it.
  static const int ended = eventfd(0, EFD_NONBLOCK);
  if (ended < 0) throw std::runtime_error("the template has no descriptor left");
  struct sigaction action {};
  action.sa_handler = [](int) { eventfd_write(ended, 1); };
  action.sa_flags = SA_RESTART | SA_NODEFER;
  sigaction(SIGCHLD, &action, nullptr);
  for (;;) {
    pollfd ready[] = {{kCommands, POLLIN, 0}, {kRequests, POLLIN, 0}, {ended, POLLIN, 0}};
    if (poll(ready, 3, -1) <= 0) continue;
    if (eventfd_t count; ready[2].revents && eventfd_read(ended, &count) == 0) Reap();
    if (ready[0].revents) {
      Obey();
      continue;
    }
    if (!ready[1].revents) continue;
    Record request;
    if (recv(kRequests, &request, sizeof request, MSG_PEEK) != sizeof request) EndAll();
    uint32_t profile = request.value;
    if (!prepared.contains(profile)) return {profile, false};
    if (Fork()) return {profile, true};
  }
}
#else
Forked ServeForks(const std::set<uint32_t>&) { throw std::runtime_error("only Linux can fork"); }
#endif

}  // namespace sealrun
