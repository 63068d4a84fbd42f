#include "resume/saved_alignments.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

namespace imgcache::app {
namespace {

constexpr std::size_t alignment_bytes = 42;

bool is_stream(const std::string& output) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::path folder = fs::weakly_canonical(fs::absolute(output, ignored).parent_path(), ignored);
  return fs::is_other(output, ignored) || folder == "/dev" || folder.string().starts_with("/proc/");
}

}  // namespace

void put_ranking(detail::Packer& packer, const Ranking& ranking) {
  packer.put(static_cast<std::int32_t>(ranking.size()));
  for (const auto& [reference, pose, score, status] : ranking) {
    packer.put(reference);
    for (const double value : {pose.alpha, pose.tx, pose.ty, score}) packer.put(value);
    packer.put(static_cast<std::uint8_t>(pose.mirror));
    packer.put(static_cast<std::uint8_t>(status));
  }
}

Ranking take_ranking(detail::Unpacker& unpacker) {
  Ranking ranking;
  for (auto left = unpacker.take<std::int32_t>(); left > 0; --left) {
    auto& [reference, pose, score, status] = ranking.emplace_back();
    reference = unpacker.take<std::int64_t>();
    for (double* value : {&pose.alpha, &pose.tx, &pose.ty, &score}) *value = unpacker.take<double>();
    pose.mirror = unpacker.take<std::uint8_t>() != 0;
    status = static_cast<Status>(unpacker.take<std::uint8_t>());
  }
  return ranking;
}

SavedAlignments::SavedAlignments(Run& run, const std::string& output, std::int64_t particles)
    : particles_(particles) {
  if (run.leads() && !is_stream(output)) {
    checkpoint_ = &run.open_checkpoint(output + ".checkpoint");
    for (const std::string& record : run.resumed_records()) rankings_ += record;
  } else if (run.leads() && run.options().resume) {
    throw UsageError(fmt::format("--resume needs -o to be a file, which {} is not", output));
  }
  rankings_ = run.crew().broadcast(std::move(rankings_));
  for (detail::Unpacker unpacker(rankings_); !unpacker.done();)
    starts_.push_back(starts_.back() + sizeof(std::int32_t) +
                      take_ranking(unpacker).size() * alignment_bytes);
  if (checkpoint_ != nullptr && size() > 0)
    run.note(checkpoint_->path(), fmt::format("resuming after {} of {}", size(), count_images(particles)));
}

std::string_view SavedAlignments::between(std::int64_t first, std::int64_t last) const {
  const std::size_t start = starts_[std::min(first, size())];
  return std::string_view(rankings_).substr(start, starts_[std::min(last, size())] - start);
}

void SavedAlignments::save(std::int64_t position, std::int64_t count, std::string_view rankings) {
  rankings.remove_prefix(between(position, position + count).size());
  if (checkpoint_ != nullptr && !rankings.empty() && count < particles_)
    checkpoint_->append(std::string(rankings));
}

}  // namespace imgcache::app
