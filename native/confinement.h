// The second wall: what a worker may still ask of the kernel if a cell breaks out of V8.
#pragma once

namespace sealrun {

struct Confinement {
  bool seccomp = false;
  bool landlock = false;
};

// Binds the process for good, and closes what a fork has inherited. With a root, files may still be
// opened for reading. Returns what is in force, which is nothing outside Linux.
Confinement Confine(bool has_root, bool is_fork);

}  // namespace sealrun
