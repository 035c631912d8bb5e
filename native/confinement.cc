#include "confinement.h"

#if defined(__linux__) && (defined(__x86_64__) || defined(__aarch64__))

#include <dirent.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "channel.h"
#include "seal/descriptor.h"

namespace sealrun {
namespace {

#ifdef __x86_64__
constexpr uint32_t kArchitecture = AUDIT_ARCH_X86_64;
#else
constexpr uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
#endif

// Linux 5.9 added it.
constexpr uint32_t kCloseRange = 436;

// Memory, time, isolated-vm's timer thread, and the worker's socket. io_uring is left out on
// purpose: it could open files and sockets unseen by this filter.
constexpr uint32_t kAllowed[] = {
    SYS_futex,
    SYS_read,
    SYS_close,
    kCloseRange,
    SYS_ppoll,
#ifdef SYS_poll
    SYS_poll,
#endif
    SYS_mmap,
    SYS_munmap,
    SYS_mprotect,
    SYS_pkey_mprotect,
    SYS_mremap,
    SYS_madvise,
    SYS_brk,
    SYS_clock_gettime,
    SYS_gettimeofday,
    SYS_getrusage,
    SYS_nanosleep,
    SYS_clock_nanosleep,
    SYS_restart_syscall,
    SYS_getpid,
    SYS_gettid,
    SYS_getrandom,
    SYS_sched_yield,
    SYS_rseq,
    SYS_set_robust_list,
    SYS_sched_getaffinity,
    SYS_rt_sigprocmask,
    SYS_rt_sigaction,
    SYS_rt_sigreturn,
    SYS_exit,
    SYS_exit_group,
    SYS_setitimer,
    SYS_sched_getparam,
    SYS_sched_getscheduler,
};

// A classic BPF program: the first rule for a system call decides, and the rest fail with EPERM.
class Filter {
 public:
  Filter() {
    Load(offsetof(seccomp_data, arch));
    code_.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kArchitecture, 1, 0));
    Return(SECCOMP_RET_KILL_PROCESS);
    Load(offsetof(seccomp_data, nr));
  }

  void Decide(uint32_t call, uint32_t verdict) {
    SkipUnlessEqual(call, 1);
    Return(verdict);
  }

  // Judges the argument's low 32 bits, which are all that the kernel reads of these calls'.
  void AllowIf(uint32_t call, size_t argument, uint32_t mask, uint32_t value,
               int otherwise = EPERM) {
    SkipUnlessEqual(call, 5);
    Load(offsetof(seccomp_data, args) + argument * sizeof(uint64_t));
    code_.push_back(BPF_STMT(BPF_ALU | BPF_AND | BPF_K, mask));
    SkipUnlessEqual(value, 1);
    Return(SECCOMP_RET_ALLOW);
    Return(SECCOMP_RET_ERRNO | otherwise);
  }

  bool Install() {
    Return(SECCOMP_RET_ERRNO | EPERM);
    sock_fprog program{static_cast<unsigned short>(code_.size()), code_.data()};
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) == 0;
  }

 private:
  void Load(uint32_t offset) { code_.push_back(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset)); }
  void Return(uint32_t verdict) { code_.push_back(BPF_STMT(BPF_RET | BPF_K, verdict)); }
  void SkipUnlessEqual(uint32_t value, uint8_t count) {
    code_.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count));
  }

  std::vector<sock_filter> code_;
};

bool InstallSeccomp(bool may_read_files) {
  Filter filter;
  for (uint32_t call : kAllowed) filter.Decide(call, SECCOMP_RET_ALLOW);
  // A filter cannot read clone3's flags. ENOSYS makes the C library fall back to clone.
  filter.Decide(SYS_clone3, SECCOMP_RET_ERRNO | ENOSYS);
  filter.AllowIf(SYS_clone, 0, CLONE_THREAD, CLONE_THREAD);
  filter.AllowIf(SYS_tgkill, 0, UINT32_MAX, getpid());  // For abort().
  // Node would wake a loop through a descriptor that is gone. libuv takes this answer for success.
  filter.AllowIf(SYS_write, 0, UINT32_MAX, kChannel, EAGAIN);
  if (may_read_files) {
    filter.AllowIf(SYS_openat, 2, O_ACCMODE | O_CREAT | O_TRUNC | O_APPEND, O_RDONLY);
    filter.Decide(SYS_newfstatat, SECCOMP_RET_ALLOW);
    filter.Decide(SYS_fstat, SECCOMP_RET_ALLOW);
  }
  return filter.Install();
}

// From <linux/landlock.h>, which older systems lack.
constexpr long kCreateRuleset = 444, kAddRule = 445, kRestrictSelf = 446;
constexpr uint32_t kAskForAbi = 1 << 0;
constexpr int kRulePathBeneath = 1;
constexpr uint32_t kAllThreads = 1 << 3;
constexpr long kAbiWithAllThreads = 8;
constexpr uint64_t kReadFile = 1 << 2;

// The kernel refuses a right that it does not know. ABI 2 added renaming across directories, ABI 3
// truncation, and ABI 5 ioctl on devices. The seccomp filter refuses all three on any ABI.
uint64_t EveryFileAccess(long abi) {
  int rights = 13 + (abi >= 2) + (abi >= 3) + (abi >= 5);
  return (uint64_t{1} << rights) - 1;
}

bool InstallLandlock(bool has_one_thread) {
  long abi = syscall(kCreateRuleset, nullptr, size_t{0}, kAskForAbi);
  if (abi < 1) return false;
  uint64_t handled = EveryFileAccess(abi);
  Descriptor ruleset(syscall(kCreateRuleset, &handled, sizeof handled, 0));
  struct __attribute__((packed)) {
    uint64_t allowed;
    int32_t directory;
  } beneath{kReadFile, kRoot};
  if (!ruleset || syscall(kAddRule, ruleset.get(), kRulePathBeneath, &beneath, 0) != 0)
    return false;
  if (abi >= kAbiWithAllThreads) return syscall(kRestrictSelf, ruleset.get(), kAllThreads) == 0;
  return syscall(kRestrictSelf, ruleset.get(), 0) == 0 && has_one_thread;
}

// A template has Node's own descriptors, and any that its application let it inherit.
int HighestDescriptor() {
  DIR* listing = opendir("/proc/self/fd");
  if (!listing) _exit(EXIT_FAILURE);
  int highest = 0;
  while (dirent* entry = readdir(listing)) highest = std::max(highest, atoi(entry->d_name));
  closedir(listing);
  return highest;
}

bool CloseFrom(uint32_t first) { return syscall(kCloseRange, first, UINT32_MAX, 0) == 0; }

}  // namespace

Confinement Confine(bool has_root, bool is_fork) {
  // A core dump would put source on disk. The kernel ignores a limit of 0 for a piped dump, but
  // takes 1 to mean none.
  rlimit no_core{1, 1};
  setrlimit(RLIMIT_CORE, &no_core);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // Node's own handlers make calls that the filter refuses, and would turn these into a crash.
  for (int name : {SIGINT, SIGTERM}) signal(name, SIG_DFL);
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return {};
  // Without close_range, each is closed in turn, and soon they can no longer be listed.
  int highest = !is_fork || CloseFrom(UINT32_MAX) ? kRoot : HighestDescriptor();
  bool landlock = has_root && InstallLandlock(is_fork);
  bool seccomp = InstallSeccomp(has_root);
  // Without the filter's answer to `write`, libuv would abort over a descriptor that is gone.
  if (seccomp && is_fork) {
    CloseFrom(kRoot + 1);
    for (int each = 0; each <= highest; ++each) {
      if (each != kChannel && each != kRoot) close(each);
    }
  }
  return {seccomp, landlock};
}

}  // namespace sealrun

#else

sealrun::Confinement sealrun::Confine(bool, bool) { return {}; }

#endif
