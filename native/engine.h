// What a worker asks of the engine from outside its cell's isolate.
#pragma once

#include <string_view>

namespace sealrun {

// Sends what is queued, and waits for the next cell, for ever if `wait_ms` is negative. Returns
// whether one has come. Its text stays here, so that it is copied only into the cell's isolate.
bool AwaitStart(int wait_ms);

// That cell's `CellSetup`.
std::string_view SetupJson();

}  // namespace sealrun
