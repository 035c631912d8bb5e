// A template's loop, and its runtime's way to it. src/runtime/workers/template.ts is the other end.
//
// Only the template signals a worker. It is the parent, and forgets a process as it reaps it, so
// it cannot signal a process id that has been given to another.
#pragma once

#include <cstdint>
#include <set>
#include <vector>

namespace sealrun {

struct Forked {
  uint32_t profile;
  bool is_worker;
};

// Forks a worker for each request, and returns in that worker. It returns in the template only for
// a request whose profile is not among `prepared`, and leaves that request to the next call.
Forked ServeForks(const std::set<uint32_t>& prepared);

// Sends the worker's socket, and for a reference its root. Returns an errno, or zero.
int RequestFork(int socket, uint32_t id, uint32_t profile, const std::vector<int>& descriptors);

}  // namespace sealrun
