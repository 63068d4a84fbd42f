#include "ranks/shared_pass.hpp"

#include <algorithm>
#include <imgcache/core/bytes.hpp>
#include <numeric>
#include <utility>

#include "core/collectives.hpp"
#include "core/portable.hpp"

namespace imgcache::jobs {
namespace {

using detail::divide_up;

/// Gives blocks of equal size to the ranks in turn.
class BlockSchedule {
 public:
  BlockSchedule(const Input& input, std::int64_t most, Communicator& ranks)
      : total_(input.images.size()),
        rank_(ranks.rank()),
        ranks_(ranks.size()),
        block_(std::min(most, total_)) {
    if (ranks_ == 1) return;
    // A block's results wait in memory until its turn comes.
    constexpr std::int64_t most_images = 8192;
    const std::int64_t limit = std::clamp<std::int64_t>(
        128_MiB / detail::bytes_of<float>(input.images.shape().size()), 1, std::min(most, most_images));
    const std::int64_t rounds = divide_up(total_, limit * ranks_);
    block_ = detail::broadcast(ranks, divide_up(total_, rounds * ranks_));
  }

  int owner(std::int64_t position) const { return static_cast<int>(position / block_ % ranks_); }
  std::int64_t block_end(std::int64_t position) const {
    return std::min((position / block_ + 1) * block_, total_);
  }

  /// Of this rank's image number `own`.
  std::int64_t position(std::int64_t own) const {
    return (own / block_ * ranks_ + rank_) * block_ + own % block_;
  }

  std::int64_t own_before(std::int64_t position) const {
    const std::int64_t round = block_ * ranks_;
    return position / round * block_ + std::clamp<std::int64_t>(position % round - rank_ * block_, 0, block_);
  }

 private:
  std::int64_t total_;
  int rank_;
  int ranks_;
  std::int64_t block_;
};

/// A stack of its own, so that a rank reads and prefetches nobody else's images.
Stack own_images(Run& run, const Input& input, const BlockSchedule& blocks) {
  if (run.ranks().size() == 1) return input.images;
  std::vector<std::int64_t> positions(blocks.own_before(input.images.size()));
  if (positions.empty()) return input.images.slice(0, 0);
  for (std::int64_t own = 0; own < std::ssize(positions); ++own)
    positions[own] = input.first + blocks.position(own);
  return input.file.stack(run.cache(), std::move(positions));
}

/// Brings the results of all ranks to rank 0, which writes them in order.
class OrderedWriter {
 public:
  OrderedWriter(Run& run, const SharedPass& pass, const BlockSchedule& blocks)
      : run_(run), pass_(pass), blocks_(blocks), written_(pass.first) {}

  /// A whole block goes in one message, as a rank that waited within its block would stand idle.
  void deliver(const BatchResult& result) {
    if (run_.is_root()) return write(result);
    put_batch_result(block_, result);
    if (result.position + result.count == blocks_.block_end(result.position))
      run_.ranks().send(0, std::exchange(block_.bytes, {}));
  }

  /// Rank 0 writes the others' blocks that come before this position.
  void catch_up(std::int64_t position) {
    while (run_.is_root() && written_ < position) {
      const std::string message = run_.ranks().receive(blocks_.owner(written_));
      for (detail::Unpacker results(message); !results.done();)
        write(take_batch_result(results, run_.cache()));
    }
  }

 private:
  void write(const BatchResult& result) {
    pass_.write(result);
    written_ += result.count;
    run_.advance(written_);
  }

  Run& run_;
  const SharedPass& pass_;
  const BlockSchedule& blocks_;
  std::int64_t written_;
  detail::Packer block_;
};

}  // namespace

void run_pass(Run& run, const Input& input, const SharedPass& pass) {
  run.start(input.images.size(), pass.first);
  const BlockSchedule blocks(input, pass.most, run.ranks());
  OrderedWriter writer(run, pass, blocks);
  // Sliced from the whole share, so that a resumed pass has the batches of an unbroken one.
  const Stack share = own_images(run, input, blocks);
  const std::int64_t skipped = blocks.own_before(pass.first);
  run.naming_inputs([&] {
    share.slice(skipped, share.size()).for_each_batch([&](const Stack& batch, std::int64_t batch_first) {
      for (std::int64_t done = 0; done < batch.size();) {
        BatchResult result{.position = blocks.position(skipped + batch_first + done)};
        result.count = std::min(batch.size() - done, blocks.block_end(result.position) - result.position);
        writer.catch_up(result.position);
        run.advance(result.position);
        pass.compute(batch.slice(done, done + result.count), result);
        writer.deliver(result);
        done += result.count;
      }
      batch.evict();
    });
    writer.catch_up(input.images.size());
  });
}

void map_images(Run& run, const Input& input, const std::string& path,
                const std::function<Stack(const Stack&, std::int64_t)>& make) {
  StackWriter* writer = run.is_root() ? &run.outputs().stack(path, input.images.axes()) : nullptr;
  run_pass(run, input,
           {.compute = [&](const Stack& batch,
                           BatchResult& result) { result.images = make(batch, result.position); },
            .write = [&](const BatchResult& result) { writer->append(result.images.value()); }});
}

}  // namespace imgcache::jobs
