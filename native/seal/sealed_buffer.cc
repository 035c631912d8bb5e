#include "sealed_buffer.h"

#include <sys/mman.h>

#include <map>
#include <new>

namespace sealrun {
namespace {

#ifdef __linux__
// One call faults in every page, which is cheaper than a fault per page during the read.
constexpr int kMapFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
#else
constexpr int kMapFlags = MAP_PRIVATE | MAP_ANON;
#endif

// A worker seals and parses on one thread. Each thread of an application may pin files.
thread_local uint32_t last_id = 0;
thread_local std::map<uint32_t, std::weak_ptr<const SealedBuffer>> sealed;

}  // namespace

SealedBuffer::SealedBuffer(size_t capacity)
    : capacity_(capacity),
      data_(static_cast<char*>(mmap(nullptr, capacity, PROT_READ | PROT_WRITE, kMapFlags, -1, 0))) {
  if (data_ == MAP_FAILED) throw std::bad_alloc();
}

SealedBuffer::~SealedBuffer() { munmap(data_, capacity_); }

void SealedBuffer::Seal(size_t size) {
  if (mprotect(data_, capacity_, PROT_READ) != 0) throw std::bad_alloc();
  size_ = size;
  while (!sealed.empty() && sealed.begin()->second.expired()) sealed.erase(sealed.begin());
  id_ = ++last_id;
  sealed[id_] = weak_from_this();
}

bool SealedBuffer::WasEverSealed() { return last_id != 0; }

std::shared_ptr<const SealedBuffer> SealedBuffer::Find(uint32_t id) {
  auto found = sealed.find(id);
  return found == sealed.end() ? nullptr : found->second.lock();
}

}  // namespace sealrun
