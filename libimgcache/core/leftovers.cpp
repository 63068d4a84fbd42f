#include "core/leftovers.hpp"

#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <boost/intrusive/list.hpp>
#include <tuple>

#include "core/forks.hpp"

namespace imgcache::detail {
namespace {

struct Leftovers {
  ProcessMutex mutex;
  boost::intrusive::list<Leftover> all;  ///< the latest first
};

Leftovers& leftovers() {
  static auto* known = new Leftovers;  // never destroyed, because a static writer may close later
  return *known;
}

std::atomic<const Leftovers*> enlisted = nullptr;  // for a signal handler, which must not make them
std::atomic<bool> process_ends = false;
std::atomic<int> changing_threads = 0;
thread_local int own_changes = 0;

}  // namespace

Leftover::Leftover(std::string path) : path_(std::move(path)) { enlist(); }

Leftover::Leftover(int descriptor, std::int64_t size) : descriptor_(descriptor), size_(size) { enlist(); }

void Leftover::enlist() {
  const UninterruptedChange change;
  const std::lock_guard lock(leftovers().mutex);
  leftovers().all.push_front(*this);
  enlisted = &leftovers();
}

Leftover::~Leftover() {
  const UninterruptedChange change;
  const std::lock_guard lock(leftovers().mutex);
  leftovers().all.erase(leftovers().all.iterator_to(*this));
}

void Leftover::undo() const {
  if (descriptor_ >= 0) {
    std::ignore = ::ftruncate(descriptor_, size_);
  } else if (::unlink(path_.c_str()) != 0) {
    ::rmdir(path_.c_str());
  }
}

UninterruptedChange::UninterruptedChange() {
  if (own_changes++ > 0) return;
  ++changing_threads;
  if (!process_ends) return;
  --changing_threads;
  while (true) ::pause();
}

UninterruptedChange::~UninterruptedChange() {
  if (--own_changes == 0) --changing_threads;
}

void undo_leftovers() {
  process_ends = true;
  // A thread that has crashed, or that waits for one, never finishes.
  constexpr int most_milliseconds = 10000;
  for (int waited = 0; changing_threads > (own_changes > 0 ? 1 : 0) && waited < most_milliseconds; ++waited)
    ::poll(nullptr, 0, 1);
  if (const Leftovers* known = enlisted) {
    for (const Leftover& leftover : known->all) leftover.undo();
  }
}

}  // namespace imgcache::detail
