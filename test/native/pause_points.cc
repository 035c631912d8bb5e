// Every attack at every pause point. Each has one right outcome, with no timing involved.
#include <fcntl.h>
#include <sys/mman.h>

#include <cstdio>
#include <cstring>

#include "descriptor.h"
#include "support.h"

namespace sealrun::test {
namespace {

constexpr char kFile[] = "root/outer/inner/job";
constexpr char kForgedFile[] = "forged/outer/inner/job";
constexpr size_t kSize = 2 * kReadChunk;
const std::string kPinned(kSize, 'p');
const std::string kForged(kSize, 'f');

// Every pause of an undisturbed read, in order: the columns of kAttacks.
const std::vector<std::string> kPauses = {
    "after-component",   "after-component", "before-open", "after-component",
    "after-first-fstat", "during-read",     "during-read", "before-second-fstat",
};

void SwapForLink(const std::string& path) {
  fs::rename("root/" + path, "kept");
  fs::create_symlink(fs::absolute("forged/" + path), "root/" + path);
}

void SwapForFifo() {
  fs::remove(kFile);
  Must(mkfifo(kFile, 0644));
}

void Exchange() { Must(renameat2(AT_FDCWD, kFile, AT_FDCWD, kForgedFile, RENAME_EXCHANGE)); }

// A page that is already dirty takes further stores with no change of any timestamp.
char* MapAndDirty() {
  Descriptor file(open(kFile, O_RDWR));
  void* mapping = mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  Must(mapping == MAP_FAILED ? -1 : 0);
  return static_cast<char*>(memcpy(mapping, kPinned.data(), kSize));
}

char* mapping;

struct Attack {
  const char* name;
  void (*make)();
  // One outcome for each pause. Forged and torn bytes are for the digest to refuse. "a|b" is used
  // only where it depends on whether the file system gave the change a timestamp of its own.
  std::vector<std::string> outcomes;
};

// clang-format off
const Attack kAttacks[] = {
  {"replace", [] { fs::rename(kForgedFile, kFile); },
   {"forged", "forged", "forged", "links", "changed", "changed", "changed", "changed"}},
  {"exchange", Exchange,
   {"forged", "forged", "forged", "pinned",
    "changed|pinned", "changed|pinned", "changed|pinned", "changed|pinned"}},
  {"truncate", [] { fs::resize_file(kFile, 1); },
   {"short", "short", "short", "short", "changed", "changed", "changed", "changed"}},
  {"grow", [] { fs::resize_file(kFile, kSize + 1); },
   {"too_large", "too_large", "too_large", "too_large", "changed", "changed", "changed", "changed"}},
  {"rewrite", [] { Write(kFile, kForged); },
   {"forged", "forged", "forged", "forged", "changed", "changed", "changed", "changed"}},
  {"shared mapping", [] { memcpy(mapping, kForged.data(), kSize); },
   {"forged", "forged", "forged", "forged",
    "changed|forged", "changed|torn", "changed|pinned", "changed|pinned"}},
  {"chmod", [] { Must(chmod(kFile, 0666)); },
   {"writable", "writable", "writable", "writable", "changed", "changed", "changed", "changed"}},
  {"add a link", [] { fs::create_hard_link(kFile, "kept"); },
   {"links", "links", "links", "links", "changed", "changed", "changed", "changed"}},
  {"outer to symlink", [] { SwapForLink("outer"); },
   {"pinned", "pinned", "pinned", "pinned", "pinned", "pinned", "pinned", "pinned"}},
  {"inner to symlink", [] { SwapForLink("outer/inner"); },
   {"symlink", "pinned", "pinned", "pinned", "pinned", "pinned", "pinned", "pinned"}},
  {"file to symlink", [] { SwapForLink("outer/inner/job"); },
   {"symlink", "symlink", "unreadable", "pinned",
    "changed|pinned", "changed|pinned", "changed|pinned", "changed|pinned"}},
  {"file to FIFO", SwapForFifo,
   {"not_file", "not_file", "not_file", "links", "changed", "changed", "changed", "changed"}},
  {"move inner out", [] { fs::rename("root/outer/inner", "kept"); },
   {"missing", "pinned", "pinned", "pinned", "pinned", "pinned", "pinned", "pinned"}},
};
// clang-format on

std::string Abbreviate(const std::string& outcome) {
  if (outcome == "read " + kPinned) return "pinned";
  if (outcome == "read " + kForged) return "forged";
  if (outcome == "read " + kPinned.substr(kReadChunk) + kForged.substr(kReadChunk)) return "torn";
  return outcome == "read p" ? "short" : outcome;
}

void TestOne(const Attack& attack, size_t moment) {
  ResetTree();
  fs::create_directories("root/outer/inner");
  fs::create_directories("forged/outer/inner");
  Write(kFile, kPinned);
  Write(kForgedFile, kForged);
  mapping = MapAndDirty();
  // An old mtime makes a rewrite show, however coarse the clock.
  fs::last_write_time(kFile, fs::last_write_time(kFile) - std::chrono::hours(1));

  std::string what = attack.name + (" at pause " + std::to_string(moment) + ", " + kPauses[moment]);
  size_t reached = 0;
  on_pause = [&](const std::string& point) {
    if (reached > moment) return;
    ExpectEqual(point, kPauses[reached], what);
    if (reached++ == moment) attack.make();
  };
  SourceResult result = ReadBeneathRoot("outer/inner/job", kSize);
  on_pause = nullptr;
  ExpectEqual(std::to_string(reached), std::to_string(moment + 1), what + ", pauses reached");

  std::string outcome = Abbreviate(OutcomeOf(result));
  const std::string& allowed = attack.outcomes.at(moment);
  if (!allowed.starts_with(outcome + "|") && !allowed.ends_with("|" + outcome)) {
    ExpectEqual(outcome, allowed, what);
  }
  mapping[0] = '!';
  ExpectEqual(Abbreviate(OutcomeOf(result)), outcome, what + ", after a later write");
  munmap(mapping, kSize);
}

}  // namespace

void TestPausePoints() {
  for (const Attack& attack : kAttacks) {
    for (size_t moment = 0; moment < kPauses.size(); ++moment) TestOne(attack, moment);
  }
  printf("pause points: %zu attacks at %zu pauses\n", std::size(kAttacks), kPauses.size());
}

}  // namespace sealrun::test
