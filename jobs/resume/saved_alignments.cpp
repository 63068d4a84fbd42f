#include "resume/saved_alignments.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "core/collectives.hpp"
#include "io/file/file_name.hpp"
#include "io/lists/star_list.hpp"
#include "io/output_format.hpp"
#include "ops/optics.hpp"

namespace imgcache::jobs {
namespace {

constexpr std::size_t alignment_bytes = 42;

std::string make_record(std::int64_t position, std::int64_t count, std::string_view rankings) {
  detail::Packer packer;
  packer.put(position);
  packer.put(count);
  return packer.bytes.append(rankings);
}

std::size_t bytes_of(const Ranking& ranking) {
  return sizeof(std::int32_t) + ranking.size() * alignment_bytes;
}

std::int64_t count_rankings(std::string_view rankings) {
  std::int64_t count = 0;
  for (detail::Unpacker unpacker(rankings); !unpacker.done(); ++count) take_ranking(unpacker);
  return count;
}

/// The rankings of the first particles, from the records that follow on each other.
std::string join_records(const std::vector<std::string>& records, std::int64_t particles) {
  std::string joined;
  std::int64_t next = 0;
  for (const std::string_view record : records) {
    detail::Unpacker unpacker(record);
    const auto position = unpacker.take<std::int64_t>();
    const auto count = unpacker.take<std::int64_t>();
    const std::string_view rankings = record.substr(sizeof position + sizeof count);
    if (position != next || count > particles - next || count != count_rankings(rankings)) continue;
    joined += rankings;
    next += count;
  }
  return joined;
}

/// Those of version 1 have no positions, and two jobs may have appended to one file. Both began at the same
/// particle, so the records are good until one begins as an earlier one did.
std::string join_records_of_version_1(const std::vector<std::string>& records, std::int64_t particles) {
  std::string joined;
  std::set<std::string> beginnings;
  for (const std::string& record : records) {
    detail::Unpacker unpacker(record);
    particles -= count_rankings(record);
    if (particles < 0 || !beginnings.insert(record.substr(0, bytes_of(take_ranking(unpacker)))).second) break;
    joined += record;
  }
  return joined;
}

/// Release 0.1.0 passed over origins, some pixel sizes and some corrections of the CTF.
bool is_read_as_in_version_1(const Input& input) {
  const auto* star = dynamic_cast<const detail::StarList*>(input.file.reader().list().get());
  const auto size = input.file.reader().info().pixel_size;
  const auto is_news = [&](const detail::Optics& optics) {
    const CtfCorrection correction = optics.ctf.value_or(Ctf()).correction;
    return optics.offset.x != 0 || optics.offset.y != 0 || optics.pixel_size != size ||
           correction == CtfCorrection::corrected ||
           (star != nullptr ? optics.ctf && !star->numbers(0)[detail::StarField::pixel_size]
                            : correction == CtfCorrection::phase_flipped);
  };
  return !find_optics(input.images, detail::WithCtf::yes, is_news);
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

bool is_stream(const std::string& output) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::path folder = fs::weakly_canonical(fs::absolute(output, ignored).parent_path(), ignored);
  return fs::is_other(output, ignored) || folder == "/dev" || folder.string().starts_with("/proc/");
}

std::string checkpoint_beside(const std::string& output) {
  const bool is_dataset = detail::output_format_of(output) == detail::OutputFormat::hdf5;
  return (is_dataset ? detail::flat_name(detail::split_file_name(output)) : output) + ".checkpoint";
}

SavedAlignments::SavedAlignments(Run& run, const std::string& output, const Input& input, Settings settings)
    : particles_(input.images.size()) {
  const std::int64_t particles = particles_;
  if (run.is_root() && !is_stream(output)) {
    checkpoint_ = &run.open_checkpoint(checkpoint_beside(output), std::move(settings));
    const std::vector<std::string> records = run.resumed_records();
    if (checkpoint_->loaded_version() == 1) {
      if (is_read_as_in_version_1(input)) {
        rankings_ = join_records_of_version_1(records, particles);
      } else {
        run.note(
            checkpoint_->path(),
            "is from imgcache 0.1.0, which misread these particles' headers, so they are searched again");
      }
      checkpoint_->replace(make_record(0, count_rankings(rankings_), rankings_));
    } else {
      rankings_ = join_records(records, particles);
    }
  } else if (run.is_root() && run.options().resume) {
    throw UsageError(fmt::format("--resume needs -o to be a file, which {} is not", output));
  }
  rankings_ = detail::broadcast(run.ranks(), std::move(rankings_));
  for (detail::Unpacker unpacker(rankings_); !unpacker.done();)
    starts_.push_back(starts_.back() + bytes_of(take_ranking(unpacker)));
  if (checkpoint_ != nullptr && size() > 0)
    run.note(checkpoint_->path(), fmt::format("resuming after {} of {}", size(), count_images(particles)));
}

std::string_view SavedAlignments::between(std::int64_t first, std::int64_t last) const {
  const std::size_t start = starts_[std::min(first, size())];
  return std::string_view(rankings_).substr(start, starts_[std::min(last, size())] - start);
}

void SavedAlignments::save(std::int64_t position, std::int64_t count, std::string_view rankings) {
  rankings.remove_prefix(between(position, position + count).size());
  if (checkpoint_ == nullptr || rankings.empty() || count == particles_) return;
  const std::int64_t first = std::max(position, size());
  checkpoint_->append(make_record(first, position + count - first, rankings));
}

}  // namespace imgcache::jobs
