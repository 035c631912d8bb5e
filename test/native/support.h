#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "source_file.h"

namespace sealrun::test {

namespace fs = std::filesystem;

// Called at every pause point, when set.
extern std::function<void(const std::string& point)> on_pause;

// The most that one read returns, so that a pause can fall in the middle of a file.
constexpr size_t kReadChunk = 16;

// Throws std::runtime_error unless they are equal.
void ExpectEqual(const std::string& found, const std::string& expected, const std::string& what);
void Must(long result);
void Write(const fs::path& path, const std::string& content);

// Empties the working directory, but for an empty "root".
void ResetTree();

// Reads beneath "root", checking that no descriptor leaks.
SourceResult ReadBeneathRoot(const std::string& path, uint64_t max_size);

// The check that failed, or "read " and the bytes.
std::string OutcomeOf(const SourceResult& result);

void TestPausePoints();
void FuzzWalk(uint32_t seed, int seconds);

}  // namespace sealrun::test
