// Makes one attack and undoes it, over and over, until stdin closes. It runs in the directory that
// race.js lays out. Node has neither an atomic exchange nor shared mappings, hence C++.
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <random>
#include <string>

namespace {

constexpr char kFile[] = "root/outer/inner/job.mjs";
constexpr char kForged[] = "forged/outer/inner/job.mjs";

// The file is whole only briefly, so that most rounds meet an attack or its edge.
constexpr long kMostAttackedNs = 400'000;
constexpr long kMostWholeNs = 40'000;

struct Attack {
  std::function<void()> make;
  std::function<void()> undo;
};

long Must(long result) {
  if (result >= 0) return result;
  fputs(strerror(errno), stderr);
  exit(1);
}

std::string Read(const char* path) {
  int file = Must(open(path, O_RDONLY));
  std::string bytes(Must(lseek(file, 0, SEEK_END)), '\0');
  Must(pread(file, bytes.data(), bytes.size(), 0));
  close(file);
  return bytes;
}

Attack Exchange(std::string a, std::string b) {
  auto swap = [=] { Must(renameat2(AT_FDCWD, a.c_str(), AT_FDCWD, b.c_str(), RENAME_EXCHANGE)); };
  return {swap, swap};
}

Attack SwapForLink(const std::string& path) {
  char* target = realpath(("forged/" + path).c_str(), nullptr);
  Must(target ? symlink(target, "link") : -1);
  free(target);
  return Exchange("root/" + path, "link");
}

void RenameOverFile(const char* replacement, const char* keep_as) {
  Must(link(kFile, keep_as));
  Must(rename(replacement, kFile));
}

Attack Prepare(const std::string& name) {
  static const std::string pinned = Read(kFile);
  static const std::string forged = Read(kForged);
  static const size_t size = pinned.size();
  static const int file = Must(open(kFile, O_RDWR));
  static constexpr auto forge = [] { Must(pwrite(file, forged.data(), size, 0)); };
  static constexpr auto restore = [] { Must(pwrite(file, pinned.data(), size, 0)); };

  if (name == "replace") {
    return {[] { RenameOverFile(kForged, "kept"); }, [] { RenameOverFile("kept", kForged); }};
  }
  if (name == "exchange") return Exchange(kFile, kForged);
  if (name == "truncate") return {[] { Must(ftruncate(file, size / 2)); }, restore};
  if (name == "grow") {
    return {[] { Must(pwrite(file, forged.data(), size, size)); },
            [] { Must(ftruncate(file, size)); }};
  }
  if (name == "rewrite") return {forge, restore};
  if (name == "shared-mapping") {
    void* mapping = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    Must(mapping == MAP_FAILED ? -1 : 0);
    return {[=] { memcpy(mapping, forged.data(), size); },
            [=] { memcpy(mapping, pinned.data(), size); }};
  }
  if (name == "chmod") return {[] { Must(fchmod(file, 0666)); }, [] { Must(fchmod(file, 0644)); }};
  if (name == "add-link") return {[] { Must(link(kFile, "kept")); }, [] { Must(unlink("kept")); }};
  if (name == "symlink-outer") return SwapForLink("outer");
  if (name == "symlink-inner") return SwapForLink("outer/inner");
  if (name == "symlink-file") return SwapForLink("outer/inner/job.mjs");
  if (name == "move-out") {
    // A walk that already holds the directory follows it out, and meets forged bytes there.
    return {[] { Must(rename("root/outer/inner", "kept")), forge(); },
            [] { restore(), Must(rename("kept", "root/outer/inner")); }};
  }
  fprintf(stderr, "no attack is named %s", name.c_str());
  exit(2);
}

void SleepOrExit(long most_ns) {
  static std::minstd_rand random(getpid());
  timespec time{0, static_cast<long>(random() % most_ns)};
  pollfd input{STDIN_FILENO, POLLIN, 0};
  if (ppoll(&input, 1, &time, nullptr) > 0) exit(0);
}

}  // namespace

int main(int argc, char** argv) {
  Attack attack = Prepare(argc == 2 ? argv[1] : "");
  // The default slack of 50 microseconds is longer than a whole authentication.
  prctl(PR_SET_TIMERSLACK, 1);
  Must(write(STDOUT_FILENO, "ready\n", 6));
  for (;;) {
    attack.make();
    SleepOrExit(kMostAttackedNs);
    attack.undo();
    SleepOrExit(kMostWholeNs);
  }
}
