#include "source_file.h"

#include <fcntl.h>

#include <algorithm>
#include <string_view>

#include "descriptor.h"
#include "pause.h"

namespace sealrun {
namespace {

#ifdef __linux__
// O_PATH needs only search permission, as an ordinary path lookup does.
constexpr int kDirectoryAccess = O_PATH | O_DIRECTORY;
auto Times(const struct stat& status) { return std::pair(status.st_mtim, status.st_ctim); }
#else
constexpr int kDirectoryAccess = O_RDONLY | O_DIRECTORY;
auto Times(const struct stat& status) {
  return std::pair(status.st_mtimespec, status.st_ctimespec);
}
#endif

constexpr mode_t kPermissionBits = 07777;

struct Refusal {
  const char* check;
};

void Require(bool holds, const char* check) {
  if (!holds) throw Refusal{check};
}

// Tells a fault of the path from a fault of the machine, by errno.
const char* LookupFault() {
  switch (errno) {
    case ENOENT:
    case ENAMETOOLONG:
      return "missing";
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case EIO:
      return "io";
    default:
      return "unreadable";
  }
}

std::vector<std::string> SplitPath(std::string_view path) {
  Require(path.find('\0') == path.npos, "path");
  std::vector<std::string> names;
  for (size_t start = 0; start <= path.size();) {
    size_t end = std::min(path.find('/', start), path.size());
    std::string_view name = path.substr(start, end - start);
    Require(!name.empty() && name != "." && name != "..", "path");
    names.emplace_back(name);
    start = end + 1;
  }
  return names;
}

// The only way a name is opened: never through a link, never waiting, never as a terminal.
Descriptor OpenChild(int directory, const std::string& name, int access) {
  int flags = access | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  return Descriptor(RetryIfInterrupted([&] { return openat(directory, name.c_str(), flags); }));
}

mode_t RequireNoLink(int directory, const std::string& name) {
  struct stat status;
  if (fstatat(directory, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
    throw Refusal{LookupFault()};
  }
  Require(!S_ISLNK(status.st_mode), "symlink");
  return status.st_mode;
}

Descriptor OpenDirectory(int parent, const std::string& name) {
  Descriptor directory = OpenChild(parent, name, kDirectoryAccess);
  if (directory) return directory;
  const char* fault = LookupFault();
  // A link and a file both fail with ENOTDIR, so look again to name the cause.
  Require(S_ISDIR(RequireNoLink(parent, name)), "not_directory");
  throw Refusal{fault};
}

Descriptor OpenFile(int parent, const std::string& name) {
  // Merely opening a device can have effects, so look first. The caller checks what was opened.
  Require(S_ISREG(RequireNoLink(parent, name)), "not_file");
  SEALRUN_PAUSE("before-open");
  Descriptor file = OpenChild(parent, name, O_RDONLY);
  if (!file) throw Refusal{LookupFault()};
  return file;
}

Descriptor Walk(int root, std::string_view path, uint32_t& depth) {
  std::vector<std::string> names = SplitPath(path);
  Descriptor opened;
  for (const std::string& name : names) {
    int parent = opened ? opened.get() : root;
    opened = &name == &names.back() ? OpenFile(parent, name) : OpenDirectory(parent, name);
    ++depth;
    SEALRUN_PAUSE("after-component");
  }
  return opened;
}

void CheckPolicy(const struct stat& status, const SourceRequest& request) {
  const auto& owners = request.allowed_owners;
  mode_t foreign_write = request.allow_group_write ? S_IWOTH : S_IWGRP | S_IWOTH;
  Require(status.st_nlink == 1, "links");
  Require(std::find(owners.begin(), owners.end(), status.st_uid) != owners.end(), "owner");
  Require((status.st_mode & foreign_write) == 0, "writable");
  Require((status.st_mode & (S_ISUID | S_ISGID | S_ISVTX)) == 0, "special_bits");
}

void CheckIdentity(const struct stat& status, const Identity& identity) {
  Require(status.st_uid == identity.uid, "uid");
  Require((status.st_mode & kPermissionBits) == identity.mode, "mode");
  Require(static_cast<uint64_t>(status.st_dev) == identity.device, "device");
  Require(status.st_ino == identity.inode, "inode");
}

bool IsSameTime(const timespec& a, const timespec& b) {
  return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

bool IsUnchanged(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino && a.st_uid == b.st_uid &&
         a.st_gid == b.st_gid && a.st_mode == b.st_mode && a.st_nlink == b.st_nlink &&
         a.st_size == b.st_size && IsSameTime(Times(a).first, Times(b).first) &&
         IsSameTime(Times(a).second, Times(b).second);
}

// One pass over the file. A write that leaves the metadata as it was is for the digest to refuse.
std::shared_ptr<const SealedBuffer> ReadOnce(int file, const struct stat& before) {
  size_t size = before.st_size;
  size_t capacity = size + 1;  // The extra byte shows growth.
  auto buffer = std::make_shared<SealedBuffer>(capacity);
  size_t total = 0;
  ssize_t count;
  do {
    count =
        RetryIfInterrupted([&] { return read(file, buffer->data() + total, capacity - total); });
    Require(count >= 0, "io");
    total += count;
    SEALRUN_PAUSE("during-read");
  } while (count > 0 && total < size);

  SEALRUN_PAUSE("before-second-fstat");
  struct stat after;
  Require(fstat(file, &after) == 0, "io");
  Require(total == size && IsUnchanged(before, after), "changed");
  buffer->Seal(size);
  return buffer;
}

}  // namespace

SourceResult ReadSourceFile(const SourceRequest& request) {
  SourceResult result;
  struct stat& status = result.status;
  try {
    Descriptor file = Walk(request.root, request.path, result.depth);
    Require(fstat(file.get(), &status) == 0, "io");
    SEALRUN_PAUSE("after-first-fstat");
    Require(S_ISREG(status.st_mode), "not_file");
    CheckPolicy(status, request);
    if (request.identity) CheckIdentity(status, *request.identity);
    uint64_t size = status.st_size;
    if (request.size) Require(size == *request.size, "size");
    Require(size <= request.max_size, "too_large");
    result.buffer = ReadOnce(file.get(), status);
  } catch (const Refusal& refusal) {
    result.failed_check = refusal.check;
  }
  return result;
}

}  // namespace sealrun
