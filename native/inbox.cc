#include "inbox.h"

#include <poll.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <mutex>
#include <string_view>
#include <thread>
#include <unordered_map>
#include <unordered_set>

#include "seal/descriptor.h"

namespace sealrun {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Lock = std::unique_lock<std::mutex>;

constexpr int kAnswerPipe = 5;
constexpr uint32_t kReply = 5;
// Answers become the arguments of one call, which can take only so many.
constexpr size_t kMostAnswers = 512;
// A thread that reads the pipe looks up this often, to see whether its cell was stopped.
constexpr auto kReadSlice = 3ms;
// The watcher takes the pipe back after this long, so that answers to busy cells do not pile up.
constexpr auto kWatcherPause = 10ms;

// Cuts the pipe's bytes into answers. Only one thread at a time uses it.
class PipeReader {
 public:
  std::vector<std::pair<uint32_t, Answer>> Read(int timeout_ms) {
    std::vector<std::pair<uint32_t, Answer>> complete;
    pollfd pipe{kAnswerPipe, POLLIN, 0};
    if (poll(&pipe, 1, timeout_ms) <= 0) return complete;
    ssize_t count = RetryIfInterrupted([&] { return read(kAnswerPipe, chunk_, sizeof chunk_); });
    if (count <= 0) _exit(EXIT_SUCCESS);  // The runtime is gone.

    for (std::string_view rest(chunk_, count); Fill(header_, sizeof(Header), rest);) {
      Header header;
      std::memcpy(&header, header_.data(), sizeof header);
      if (!Fill(text_, header.size, rest)) break;
      complete.push_back({header.cell, {header.kind, header.number, std::exchange(text_, {})}});
      header_.clear();
    }
    return complete;
  }

 private:
  struct Header {
    uint32_t size, kind, cell, number;
  };

  static bool Fill(std::string& part, size_t size, std::string_view& rest) {
    if (part.capacity() < size) part.reserve(size);
    size_t count = std::min(size - part.size(), rest.size());
    part.append(rest.substr(0, count));
    rest.remove_prefix(count);
    return part.size() == size;
  }

  char chunk_[128 * 1024];
  std::string header_, text_;
};

struct Mailbox {
  std::deque<Answer> answers;
  std::optional<std::string> reply;
};

struct Inbox {
  std::mutex mutex;
  std::condition_variable changed, watcher_needed;
  std::unordered_map<uint32_t, Mailbox> mailboxes;
  std::unordered_set<uint32_t> parked;
  std::function<void(uint32_t)> wake;
  PipeReader pipe;
  bool has_reader = false;
  Clock::time_point last_wait;
};

// Never destroyed: the watcher outlives main().
Inbox& inbox = *new Inbox;

void ReadAndDeliver(Lock& lock, int timeout_ms) {
  inbox.has_reader = true;
  lock.unlock();
  auto answers = inbox.pipe.Read(timeout_ms);
  lock.lock();
  inbox.has_reader = false;
  for (auto& [cell, answer] : answers) {
    auto found = inbox.mailboxes.find(cell);
    if (found == inbox.mailboxes.end()) continue;
    if (answer.kind == kReply) {
      found->second.reply = std::move(answer.text);
    } else {
      found->second.answers.push_back(std::move(answer));
      if (inbox.parked.erase(cell) > 0) inbox.wake(cell);
    }
  }
  inbox.changed.notify_all();
  if (!inbox.parked.empty()) inbox.watcher_needed.notify_one();
}

// Returns the mailbox once it is ready or the deadline has passed, or null if it is closed.
template <typename IsReady>
Mailbox* Await(Lock& lock, uint32_t cell, Clock::time_point deadline, IsReady is_ready) {
  for (bool has_looked = false;; has_looked = true) {
    auto found = inbox.mailboxes.find(cell);
    if (found == inbox.mailboxes.end()) return nullptr;
    auto now = inbox.last_wait = Clock::now();
    if (is_ready(found->second) || (has_looked && now >= deadline)) return &found->second;
    auto slice = std::clamp<Clock::duration>(deadline - now, 0ms, kReadSlice);
    if (inbox.has_reader) {
      inbox.changed.wait_for(lock, slice);
    } else {
      ReadAndDeliver(lock, std::chrono::ceil<std::chrono::milliseconds>(slice).count());
    }
  }
}

void Watch() {
  Lock lock(inbox.mutex);
  for (;;) {
    bool is_needed = !inbox.parked.empty() || Clock::now() - inbox.last_wait >= kWatcherPause;
    if (is_needed && !inbox.has_reader) {
      ReadAndDeliver(lock, -1);
    } else {
      inbox.watcher_needed.wait_for(lock, kWatcherPause);
    }
  }
}

}  // namespace

void WatchInbox(std::function<void(uint32_t)> wake) {
  inbox.wake = std::move(wake);
  std::thread(Watch).detach();
}

void OpenMailbox(uint32_t cell) {
  Lock lock(inbox.mutex);
  inbox.mailboxes[cell];
}

void CloseMailbox(uint32_t cell) {
  Lock lock(inbox.mutex);
  inbox.mailboxes.erase(cell);
  inbox.parked.erase(cell);
  inbox.changed.notify_all();
}

std::optional<std::vector<Answer>> TakeAnswers(uint32_t cell, double wait_ms) {
  auto deadline = Clock::now() + std::chrono::microseconds(static_cast<int64_t>(wait_ms * 1000));
  Lock lock(inbox.mutex);
  inbox.parked.erase(cell);
  Mailbox* mailbox = Await(lock, cell, deadline, [](auto& box) { return !box.answers.empty(); });
  if (!mailbox) return {};
  std::vector<Answer> taken;
  for (auto& all = mailbox->answers; !all.empty() && taken.size() < kMostAnswers; all.pop_front()) {
    taken.push_back(std::move(all.front()));
  }
  return taken;
}

std::optional<std::string> TakeReply(uint32_t cell) {
  Lock lock(inbox.mutex);
  auto never = Clock::time_point::max();
  Mailbox* mailbox = Await(lock, cell, never, [](auto& box) { return box.reply.has_value(); });
  return mailbox ? std::exchange(mailbox->reply, {}) : std::nullopt;
}

bool Park(uint32_t cell) {
  Lock lock(inbox.mutex);
  auto found = inbox.mailboxes.find(cell);
  if (found == inbox.mailboxes.end() || !found->second.answers.empty()) return false;
  inbox.parked.insert(cell);
  inbox.watcher_needed.notify_one();
  return true;
}

}  // namespace sealrun
