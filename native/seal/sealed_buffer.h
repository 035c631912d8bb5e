// Private memory that is filled once and then made read-only, so that the bytes which are hashed
// are the bytes which are parsed. It is never a mapping of the file: another process could write
// through that.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace sealrun {

class SealedBuffer : public std::enable_shared_from_this<SealedBuffer> {
 public:
  // Throws std::bad_alloc.
  explicit SealedBuffer(size_t capacity);
  SealedBuffer(const SealedBuffer&) = delete;
  SealedBuffer& operator=(const SealedBuffer&) = delete;
  ~SealedBuffer();

  // Makes the memory read-only, and the buffer findable by this thread. Throws std::bad_alloc.
  void Seal(size_t size);

  // Only numbers cross into an isolate, so the engine finds a buffer by its id. Null once the
  // buffer is freed. A sealed buffer is findable before anything has compared its digest.
  static std::shared_ptr<const SealedBuffer> Find(uint32_t id);

  static bool WasEverSealed();

  // Writable only until `Seal`. After that a write kills the process.
  char* data() const { return data_; }
  size_t size() const { return size_; }
  uint32_t id() const { return id_; }

 private:
  size_t capacity_;
  char* data_;
  size_t size_ = 0;
  uint32_t id_ = 0;
};

}  // namespace sealrun
