#include "crew/shared_pass.hpp"

#include <algorithm>
#include <imgcache/core/bytes.hpp>
#include <numeric>
#include <utility>

#include "core/portable.hpp"

namespace imgcache::app {
namespace {

using detail::divide_up;

/// Deals blocks of equal size to the members in turn.
class Deal {
 public:
  Deal(const Input& input, std::int64_t most, detail::Crew& crew)
      : total_(input.images.size()),
        member_(crew.member()),
        members_(crew.size()),
        block_(std::min(most, total_)) {
    if (members_ == 1) return;
    // A block's results wait in memory until its turn comes.
    constexpr std::int64_t most_images = 8192;
    const std::int64_t limit = std::clamp<std::int64_t>(
        128_MiB / detail::bytes_of<float>(input.images.shape().size()), 1, std::min(most, most_images));
    const std::int64_t rounds = divide_up(total_, limit * members_);
    block_ = std::stoll(crew.broadcast(std::to_string(divide_up(total_, rounds * members_))));
  }

  int owner(std::int64_t position) const { return static_cast<int>(position / block_ % members_); }
  std::int64_t block_end(std::int64_t position) const {
    return std::min((position / block_ + 1) * block_, total_);
  }

  /// Of this member's image number `own`.
  std::int64_t position(std::int64_t own) const {
    return (own / block_ * members_ + member_) * block_ + own % block_;
  }

  std::int64_t own_before(std::int64_t position) const {
    const std::int64_t round = block_ * members_;
    return position / round * block_ +
           std::clamp<std::int64_t>(position % round - member_ * block_, 0, block_);
  }

 private:
  std::int64_t total_;
  int member_;
  int members_;
  std::int64_t block_;
};

/// A stack of its own, so that a member reads and prefetches nobody else's images.
Stack own_images(Run& run, const Input& input, const Deal& deal) {
  if (run.crew().size() == 1) return input.images;
  std::vector<std::int64_t> positions(deal.own_before(input.images.size()));
  if (positions.empty()) return input.images.slice(0, 0);
  for (std::int64_t own = 0; own < std::ssize(positions); ++own)
    positions[own] = input.first + deal.position(own);
  return input.file.stack(run.cache(), std::move(positions));
}

class Courier {
 public:
  Courier(Run& run, const SharedPass& pass, const Deal& deal)
      : run_(run), pass_(pass), deal_(deal), written_(pass.first) {}

  /// A whole block goes in one message, as a member that waited within its block would stand idle.
  void deliver(const Parcel& parcel) {
    if (run_.leads()) return write(parcel);
    put_parcel(block_, parcel);
    if (parcel.position + parcel.count == deal_.block_end(parcel.position))
      run_.crew().send(0, std::exchange(block_.bytes, {}));
  }

  /// The leader writes the others' blocks that come before this position.
  void catch_up(std::int64_t position) {
    while (run_.leads() && written_ < position) {
      const std::string message = run_.crew().receive(deal_.owner(written_));
      for (detail::Unpacker parcels(message); !parcels.done();) write(take_parcel(parcels, run_.cache()));
    }
  }

 private:
  void write(const Parcel& parcel) {
    pass_.write(parcel);
    written_ += parcel.count;
    run_.advance(written_);
  }

  Run& run_;
  const SharedPass& pass_;
  const Deal& deal_;
  std::int64_t written_;
  detail::Packer block_;
};

}  // namespace

void run_pass(Run& run, const Input& input, const SharedPass& pass) {
  run.start(input.images.size(), pass.first);
  const Deal deal(input, pass.most, run.crew());
  Courier courier(run, pass, deal);
  // Sliced from the whole share, so that a resumed pass has the batches of an unbroken one.
  const Stack share = own_images(run, input, deal);
  const std::int64_t skipped = deal.own_before(pass.first);
  run.naming_inputs([&] {
    share.slice(skipped, share.size()).for_each_batch([&](const Stack& batch, std::int64_t batch_first) {
      for (std::int64_t done = 0; done < batch.size();) {
        Parcel parcel{.position = deal.position(skipped + batch_first + done)};
        parcel.count = std::min(batch.size() - done, deal.block_end(parcel.position) - parcel.position);
        courier.catch_up(parcel.position);
        run.advance(parcel.position);
        pass.compute(batch.slice(done, done + parcel.count), parcel);
        courier.deliver(parcel);
        done += parcel.count;
      }
      batch.evict();
    });
    courier.catch_up(input.images.size());
  });
}

void map_images(Run& run, const Input& input, const std::string& path,
                const std::function<Stack(const Stack&, std::int64_t)>& make) {
  StackWriter* writer = run.leads() ? &run.outputs().stack(path) : nullptr;
  run_pass(
      run, input,
      {.compute = [&](const Stack& batch, Parcel& parcel) { parcel.images = make(batch, parcel.position); },
       .write = [&](const Parcel& parcel) { writer->append(parcel.images.value()); }});
}

}  // namespace imgcache::app
