// Random trees and random paths, against a model that never looks at the file system.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <map>
#include <random>

#include "support.h"

namespace sealrun::test {
namespace {

using Names = std::vector<std::string>;

constexpr uint64_t kMaxSize = 60;
constexpr int kLeastTrees = 100;
constexpr int kPathsPerTree = 100;
constexpr char kDirectory[] = "directory";

const Names kNames = {"a", "b", "...", " ", "\xff\n", "a\\b", std::string(255, 'n')};
const Names kMalformed = {"", ".", "..", std::string("a\0b", 3)};
const std::string kTooLong(256, 'n');

class Tree {
 public:
  explicit Tree(uint32_t seed) : random_(seed) {
    ResetTree();
    Write("outside", "beyond the root");
    Fill({});
  }

  // Mostly a path that exists, then bent: purely random ones would seldom get past the root.
  Names RandomPath() {
    Names names = entries_.empty() ? Names{"a"} : Pick(entries_).first;
    while (Below(3) == 0) {
      std::string name = Below(4) ? Pick(kNames) : Below(4) ? Pick(kMalformed) : kTooLong;
      names.insert(Below(2) ? names.end() : names.begin() + Below(names.size()), name);
    }
    return names;
  }

  // The outcome, and how many components are opened on the way to it.
  std::pair<std::string, size_t> Predict(const Names& names) const {
    if (std::ranges::find_first_of(names, kMalformed) != names.end()) return {"path", 0};
    for (size_t depth = 0;; ++depth) {
      auto entry = entries_.find(Names(names.begin(), names.begin() + depth + 1));
      if (entry == entries_.end()) return {"missing", depth};
      const std::string& kind = entry->second;
      if (kind == "symlink") return {kind, depth};
      if (depth + 1 == names.size()) {
        if (kind == kDirectory || kind == "not_file") return {"not_file", depth};
        return {kind, depth + 1};
      }
      if (kind != kDirectory) return {"not_directory", depth};
    }
  }

  static std::string Join(const Names& names) {
    std::string path;
    for (const std::string& name : names) path += "/" + name;
    return path.substr(1);
  }

 private:
  size_t Below(size_t bound) { return random_() % bound; }

  template <typename Items>
  const typename Items::value_type& Pick(const Items& items) {
    return *std::next(items.begin(), Below(items.size()));
  }

  void Fill(const Names& parent) {
    for (const std::string& name : kNames) {
      if (Below(2) || parent.size() == 5) continue;
      Names names = parent;
      names.push_back(name);
      if ((entries_[names] = Create("root/" + Join(names))) == kDirectory) Fill(names);
    }
  }

  // Returns kDirectory, or the outcome of a walk that ends here.
  std::string Create(const std::string& path) {
    size_t kind = Below(12);
    if (kind < 4) return fs::create_directory(path), kDirectory;
    if (kind == 4) return Must(mkfifo(path.c_str(), 0644)), "not_file";
    if (kind < 7) {
      Names targets = {Pick(kNames), ".", "..", fs::absolute("outside"), fs::absolute("root")};
      return fs::create_symlink(Pick(targets), path), "symlink";
    }
    std::string content(Below(kMaxSize + 8), '\0');
    for (char& byte : content) byte = Below(256);
    Write(path, content);
    if (kind == 7) return fs::create_hard_link(path, std::to_string(entries_.size())), "links";
    if (kind == 8) return Must(chmod(path.c_str(), Below(2) ? 0664 : 0646)), "writable";
    if (kind == 9) return Must(chmod(path.c_str(), 01644)), "special_bits";
    return content.size() > kMaxSize ? "too_large" : "read " + content;
  }

  std::mt19937 random_;
  std::map<Names, std::string> entries_;
};

}  // namespace

void FuzzWalk(uint32_t seed, int seconds) {
  using Clock = std::chrono::steady_clock;
  auto deadline = Clock::now() + std::chrono::seconds(seconds);
  std::map<std::string, long> counts;
  long trees = 0;
  for (; trees < kLeastTrees || Clock::now() < deadline; ++trees) {
    uint32_t tree_seed = seed + trees;
    Tree tree(tree_seed);
    for (int i = 0; i < kPathsPerTree; ++i) {
      Names names = tree.RandomPath();
      auto [outcome, depth] = tree.Predict(names);
      SourceResult result = ReadBeneathRoot(Tree::Join(names), kMaxSize);
      std::string what = "seed " + std::to_string(tree_seed) + ", path " + Tree::Join(names);
      ExpectEqual(OutcomeOf(result), outcome, what);
      ExpectEqual(std::to_string(result.depth), std::to_string(depth), what + ", depth");
      ++counts[result.failed_check ? result.failed_check : "read"];
    }
  }
  printf("walk: %ld paths in %ld trees from seed %u\n", trees * kPathsPerTree, trees, seed);
  for (const auto& [outcome, count] : counts) printf("  %-14s%ld\n", outcome.c_str(), count);
  ExpectEqual(std::to_string(counts.size()), "10", "kinds of outcome reached");
}

}  // namespace sealrun::test
