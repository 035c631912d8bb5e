// Makes one attack and undoes it, over and over, until stdin closes. It runs in the directory that
// race.js lays out, on the file FOLDER/inner/job.mjs. Usage: attacker ATTACK FOLDER
// Node has neither an atomic exchange nor shared mappings, hence C++.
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

void RenameOver(const std::string& path, const std::string& replacement,
                const std::string& keep_as) {
  Must(link(path.c_str(), keep_as.c_str()));
  Must(rename(replacement.c_str(), path.c_str()));
}

Attack Prepare(const std::string& name, const std::string& outer) {
  static const std::string folder = "root/" + outer + "/inner";
  static const std::string path = folder + "/job.mjs";
  static const std::string forged_path = "forged/" + outer + "/inner/job.mjs";
  static const std::string pinned = Read(path.c_str());
  static const std::string forged = Read(forged_path.c_str());
  static const size_t size = pinned.size();
  static const int file = Must(open(path.c_str(), O_RDWR));
  static constexpr auto forge = [] { Must(pwrite(file, forged.data(), size, 0)); };
  static constexpr auto restore = [] { Must(pwrite(file, pinned.data(), size, 0)); };

  if (name == "replace") {
    return {[] { RenameOver(path, forged_path, "kept"); },
            [] { RenameOver(path, "kept", forged_path); }};
  }
  if (name == "exchange") return Exchange(path, forged_path);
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
  if (name == "add-link")
    return {[] { Must(link(path.c_str(), "kept")); }, [] { Must(unlink("kept")); }};
  if (name == "symlink-outer") return SwapForLink(outer);
  if (name == "symlink-inner") return SwapForLink(outer + "/inner");
  if (name == "symlink-file") return SwapForLink(outer + "/inner/job.mjs");
  if (name == "move-out") {
    // A walk that already holds the directory follows it out, and meets forged bytes there.
    return {[] { Must(rename(folder.c_str(), "kept")), forge(); },
            [] { restore(), Must(rename("kept", folder.c_str())); }};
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
  if (argc != 3) return 2;
  Attack attack = Prepare(argv[1], argv[2]);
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
