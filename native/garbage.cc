#include "garbage.h"

#include <v8.h>

#include <mutex>
#include <unordered_map>

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace sealrun {
namespace {

std::mutex mutex;
std::unordered_map<uint32_t, v8::Isolate*> running;

void Collect(v8::Isolate* isolate, void*) {
  isolate->LowMemoryNotification();
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace

RunningCell::RunningCell(uint32_t cell, v8::Isolate* isolate) : cell_(cell) {
  std::lock_guard lock(mutex);
  running[cell] = isolate;
}

RunningCell::~RunningCell() {
  std::lock_guard lock(mutex);
  running.erase(cell_);
}

void RequestCollection(uint32_t cell) {
  std::lock_guard lock(mutex);
  if (auto found = running.find(cell); found != running.end()) {
    found->second->RequestInterrupt(Collect, nullptr);
  }
}

}  // namespace sealrun
