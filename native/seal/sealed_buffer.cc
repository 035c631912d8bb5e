#include "sealed_buffer.h"

#include <sys/mman.h>

#include <mutex>
#include <new>
#include <unordered_map>

namespace sealrun {
namespace {

#ifdef __linux__
// One call faults in every page, which is cheaper than a fault per page during the read.
constexpr int kMapFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
#else
constexpr int kMapFlags = MAP_PRIVATE | MAP_ANON;
#endif

struct Registry {
  std::mutex mutex;
  uint32_t last_id = 0;
  std::unordered_map<uint32_t, std::weak_ptr<const SealedBuffer>> buffers;
};

// Never destroyed: a thread of the application can drop a buffer while the process exits.
Registry& registry = *new Registry;

}  // namespace

SealedBuffer::SealedBuffer(size_t capacity)
    : capacity_(capacity),
      data_(static_cast<char*>(mmap(nullptr, capacity, PROT_READ | PROT_WRITE, kMapFlags, -1, 0))) {
  if (data_ == MAP_FAILED) throw std::bad_alloc();
}

SealedBuffer::~SealedBuffer() {
  munmap(data_, capacity_);
  std::lock_guard lock(registry.mutex);
  registry.buffers.erase(id_);
}

void SealedBuffer::Seal(size_t size) {
  if (mprotect(data_, capacity_, PROT_READ) != 0) throw std::bad_alloc();
  size_ = size;
  std::lock_guard lock(registry.mutex);
  do {
    id_ = ++registry.last_id;
  } while (id_ == 0 || !registry.buffers.try_emplace(id_, weak_from_this()).second);
}

bool SealedBuffer::WasEverSealed() {
  std::lock_guard lock(registry.mutex);
  return registry.last_id != 0;
}

std::shared_ptr<const SealedBuffer> SealedBuffer::Find(uint32_t id) {
  std::lock_guard lock(registry.mutex);
  auto found = registry.buffers.find(id);
  return found == registry.buffers.end() ? nullptr : found->second.lock();
}

}  // namespace sealrun
