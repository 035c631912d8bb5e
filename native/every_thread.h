// For system calls that bind only the thread that makes them. Linux only.
#pragma once

namespace sealrun {

// Has every thread of the process call `bind`, the calling thread last. The others do so in a
// signal handler, so `bind` must be safe there. What it does must pass on to the threads that its
// caller starts later. Returns true only if no thread is left on which it has not succeeded. A
// thread that keeps signals blocked makes this return false after a few seconds. Call it once in a
// process.
bool BindEveryThread(bool (*bind)());

}  // namespace sealrun
