#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// From the OpenSSL that Node has loaded. Not every installation of Node ships its headers.
extern "C" unsigned char* SHA256(const unsigned char* bytes, size_t size, unsigned char* digest);

namespace sealrun {

// Returns 64 lower-case hex digits, or an empty string, which matches no reference.
inline std::string Sha256(std::string_view bytes) {
  unsigned char digest[32];
  std::string hex;
  if (!SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest))
    return hex;
  for (unsigned char byte : digest) {
    hex += "0123456789abcdef"[byte >> 4];
    hex += "0123456789abcdef"[byte & 15];
  }
  return hex;
}

}  // namespace sealrun
