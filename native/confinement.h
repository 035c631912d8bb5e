// The second wall: what a worker may still ask of the kernel if a cell breaks out of V8.
#pragma once

#include <optional>

namespace sealrun {

struct Confinement {
  bool seccomp = false;
  bool landlock = false;
};

// Binds every thread, for good. With a root, files may still be opened for reading. Returns what
// is in force, which is nothing outside Linux.
Confinement Confine(std::optional<int> root);

}  // namespace sealrun
