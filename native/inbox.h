// The runtime's answers to cells, which come on a pipe of their own (src/ipc/messages.ts has the
// layout). A cell that waits for an answer reads that pipe on its isolate's thread, so a quick tool
// call wakes no other thread. It waits only briefly. Then it gives the thread back and is *parked*,
// and one watcher thread reads on behalf of all parked cells.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace sealrun {

struct Answer {
  uint32_t kind;
  uint32_t number;
  std::string text;
};

// `wake` is called on any thread, when a parked cell has an answer.
void WatchInbox(std::function<void(uint32_t cell)> wake);

// Answers for a cell with no open mailbox are dropped. Closing one ends the cell's wait.
void OpenMailbox(uint32_t cell);
void CloseMailbox(uint32_t cell);

// Returns the answers to tool calls that have come, after waiting at most `wait_ms` for the first.
// Empty if the mailbox is closed.
std::optional<std::vector<Answer>> TakeAnswers(uint32_t cell, double wait_ms);

// Waits for the reply to a question. Empty if the mailbox is closed.
std::optional<std::string> TakeReply(uint32_t cell);

// Returns false, and does nothing, if the cell has an answer already.
bool Park(uint32_t cell);

}  // namespace sealrun
