// Usage: PROGRAM SECONDS SEED. build.js compiles it.
#include <unistd.h>

#include <cstdio>

#include "support.h"

int main(int argc, char** argv) {
  using namespace sealrun::test;
  if (argc != 3) return 2;
  umask(022);
  std::string scratch = fs::absolute(fs::temp_directory_path() / "sealrun-native-XXXXXX");
  Must(mkdtemp(scratch.data()) ? 0 : -1);
  fs::current_path(scratch);
  try {
    TestPausePoints();
    FuzzWalk(std::stoul(argv[2]), std::stoi(argv[1]));
  } catch (const std::exception& error) {
    fprintf(stderr, "FAILED %s\nThe files are kept in %s\n", error.what(), scratch.c_str());
    return 1;
  }
  fs::remove_all(scratch);
}
