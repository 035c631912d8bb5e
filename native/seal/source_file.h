// Steps 3 to 5 of the contract: open one regular file beneath a root without following any link,
// check it, and read it once into a sealed buffer. These checks limit what is touched and enforce
// policy. Only the digest of the buffer proves content.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sealed_buffer.h"

namespace sealrun {

struct Identity {
  uint64_t uid;
  uint64_t mode;
  uint64_t device;
  uint64_t inode;
};

struct SourceRequest {
  int root;
  std::string path;
  std::vector<uid_t> allowed_owners;
  bool allow_group_write;
  uint64_t max_size;
  std::optional<Identity> identity;
  std::optional<uint64_t> size;
};

struct SourceResult {
  // The name of the check that failed (`NATIVE_CHECKS` in src/seal/binding.ts), or null.
  const char* failed_check = nullptr;
  // How many components of the path were opened.
  uint32_t depth = 0;
  // Zero until the file is open.
  struct stat status {};
  std::shared_ptr<const SealedBuffer> buffer;
};

// Can block on a slow disk. Throws std::bad_alloc.
SourceResult ReadSourceFile(const SourceRequest& request);

}  // namespace sealrun
