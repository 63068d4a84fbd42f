#include "movies/detector.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <imgcache/core/interruption.hpp>

#include "batch/fingerprints.hpp"
#include "core/collectives.hpp"
#include "core/packing.hpp"
#include "io/file/file_stamp.hpp"
#include "io/signature.hpp"
#include "resume/job_identity.hpp"
#include "tables/defect_list.hpp"

namespace imgcache::jobs {
namespace {

/// No movie's stem has a slash.
constexpr const char* gain_key = "/gain";

bool is_eer_gain(const std::string& path) { return detail::lower_case_extension(path) == ".gain"; }

/// RELION takes a TIFF's bottom row first, but for a .gain file, which lies as EER does.
detail::OpenFile open_detector_file(const std::string& path, const OpenOptions& given, bool of_flipped_tiff) {
  const TiffRows usual = is_eer_gain(path) && !of_flipped_tiff ? TiffRows::top : TiffRows::bottom;
  detail::OpenFile file(path, {.stack = true, .tiff_rows = given.tiff_rows.value_or(usual)});
  const FileInfo& info = file.reader().info();
  if (info.shape.nz > 1 || info.count < 1 || (info.count > 1 && info.format != "tiff"))
    throw FileError(path, fmt::format("holds {} of {}, but one 2D image is needed", count_images(info.count),
                                      to_string(info.shape)));
  return file;
}

/// EER's pixels may be finer or coarser than those of a gain or a map. This repeats pixels, or takes their
/// mean. What no whole factor brings to the size of `frames`, turned or not, stays as it is.
Image on_grid_of(Cache& cache, const Image& image, Shape frames) {
  const Shape from = image.shape();
  const std::int64_t own = std::max(from.nx, from.ny);
  const std::int64_t wanted = std::max(frames.nx, frames.ny);
  const std::int64_t up = wanted % own == 0 ? wanted / own : 1;
  const std::int64_t down = own % wanted == 0 ? own / wanted : 1;
  constexpr int finest = 4;
  if (up == down || std::max(up, down) > finest || from.nx % down != 0 || from.ny % down != 0) return image;
  const Shape to{from.nx * up / down, from.ny * up / down};
  const std::vector<float> pixels = image.to_vector();
  std::vector<float> result(to.size());
  const float share = 1 / static_cast<float>(down * down);
  for (std::int64_t y = 0; y < from.ny * up; ++y) {
    const float* const row = &pixels[y / up * from.nx];
    float* const sums = &result[y / down * to.nx];
    for (int x = 0; x < from.nx * up; ++x)
      sums[x / static_cast<int>(down)] += share * row[x / static_cast<int>(up)];
  }
  return {cache, to, result};
}

std::string describe_use(const GainUse& use) {
  return fmt::format("--gain-rot {} --gain-flip {} --gain-mode {}", use.rotation, use.flip,
                     use.divides ? "divide" : "multiply");
}

bool divides_by_custom(const MotionJob& job, bool is_eer) { return is_eer && !is_eer_gain(job.gain); }

}  // namespace

std::vector<std::string> detector_words(const MotionJob& job) {
  const auto& [rotation, flip, divides] = job.gain_use;
  std::vector words = {
      fmt::format("{} {} {}", rotation.value_or(-1), flip.value_or(-1), divides ? int{*divides} : -1)};
  for (const std::string& path : {job.gain, job.defects}) {
    std::string& word = words.emplace_back();
    if (path.empty()) continue;
    const detail::InputFile file(detail::split_file_name(path).file);
    word = fmt::format("{} {} {}", detail::name_without_folder(path), detail::size_and_date(file.path()),
                       checksum_of_start(file.path()));
  }
  return words;
}

Detector::Detector(const MotionJob& job, Run& run, std::span<const MicrographTask> tasks, Journal& journal)
    : job_(job) {
  if (job.gain.empty() && job.defects.empty()) return;
  detail::Packer packer;
  if (run.is_root()) packer.put(examine(run, tasks, journal));
  const std::string message = detail::broadcast(run.ranks(), std::move(packer.bytes));
  finding_ = detail::Unpacker(message).take<std::optional<Finding>>();
  if (!finding_) return;
  if (!job.defects.empty()) prepare_defects(run);
  if (!job.gain.empty()) prepare_gain(run);
  if (recognised_) journal.add(gain_key, *recognised_);
  stored_gain_.reset();
  run.context().synchronize();
}

void Detector::require_fit(const Movie& movie) const {
  if (job_.gain.empty() && job_.defects.empty()) return;
  const Shape shape = movie.input.images.shape();
  if (!finding_) {
    // Only the reading tells what is wrong with it.
    movie.input.images.for_each_batch([](const Stack& batch, std::int64_t /*first*/) { batch.to_vector(); });
    throw FileError(movie.input.path, "could not be read when the job began");
  }
  if (shape == finding_->frames && movie.is_eer() == finding_->is_eer) return;
  const auto kind = [](bool is_eer) { return is_eer ? "EER frames" : "frames"; };
  throw FileError(movie.input.path,
                  fmt::format("has {} of {}, but {} serves {} of {}", kind(movie.is_eer()), to_string(shape),
                              job_.gain.empty() ? job_.defects : job_.gain, kind(finding_->is_eer),
                              to_string(finding_->frames)));
}

/// A movie that is damaged, or of another size, fails in its own turn.
std::optional<Detector::Finding> Detector::examine(Run& run, std::span<const MicrographTask> tasks,
                                                   const Journal& journal) {
  constexpr int most_undecided = 3;
  RunOptions options = run.options();
  const int upsampling =
      std::exchange(options.open.eer_upsampling, 1);  // the pattern is in the camera's pixels
  Log silent(nullptr, 0);
  int undecided = 0;
  std::string misfit;
  for (const MicrographTask& task : tasks) {
    Interruption::check();
    try {
      const Movie movie = Movie::open(task.source.file, job_, options, run.cache(), silent);
      const Shape shape = movie.input.images.shape();
      const int scale = movie.is_eer() ? upsampling : 1;
      Finding finding{{shape.nx * scale, shape.ny * scale},
                      movie.is_eer(),
                      movie.input.file.reader().info().tiff_rows == TiffRows::bottom};
      if (job_.gain.empty()) return finding;
      if (const auto use = recognise(run, movie, finding, journal)) {
        finding.use = *use;
        return finding;
      }
      // A blank movie shows nothing, and fails in its own turn.
      const auto levels = statistics(run.context(), movie.input.images);
      if (std::ranges::all_of(levels, [](const Statistics& own) { return !(own.sigma > 0); })) continue;
      if (++undecided == most_undecided) break;
    } catch (const InvalidArgument& error) {
      if (misfit.empty()) misfit = fmt::format("cannot serve {}: {}", task.source.file, error.what());
    } catch (const FileError& error) {
      if (place_of(error.path())[0] == place_of(job_.gain.empty() ? job_.defects : job_.gain)[0]) throw;
    }
  }
  if (undecided > 0) {
    throw FileError(job_.gain,
                    "the movies do not show how it lies; give --gain-rot and --gain-flip, as in RELION, "
                    "which are 0 if it lies as they do");
  }
  if (!misfit.empty() && !job_.gain.empty()) throw FileError(job_.gain, misfit);
  return std::nullopt;
}

std::optional<GainUse> Detector::recognise(Run& run, const Movie& movie, const Finding& finding,
                                           const Journal& journal) {
  const std::string fingerprint =
      digest(fmt::format("{} {} {} {}", fmt::join(detector_words(job_), "\n"), to_string(finding.frames),
                         finding.is_eer, finding.is_flipped_tiff));
  // Later movies may show less, and all of one folder should be treated alike.
  if (const JournalEntry* known = run.options().update ? journal.find(gain_key) : nullptr;
      known != nullptr && known->fingerprint == fingerprint && known->values.size() == 3) {
    const auto one_of = [](double value, double most) {
      return static_cast<int>(std::clamp(value, 0.0, most));
    };
    return GainUse{one_of(known->values[0], 3), one_of(known->values[1], 2), known->values[2] != 0};
  }

  const Stack& frames = movie.input.images;
  const Image& stored = stored_gain(run, finding);
  const Image gain_image = finding.is_eer ? on_grid_of(run.cache(), stored, frames.shape()) : stored;
  const GainOptions& given = job_.gain_use;
  const GainUse usual{given.rotation.value_or(0), given.flip.value_or(0),
                      given.divides.value_or(divides_by_custom(job_, finding.is_eer))};
  const GainFinding found = recognise_gain(run.context(), frames, gain_image, given);
  std::optional<GainUse> use = found.use;
  if (use && found.flat) use->divides = usual.divides;
  // Whoever gives one of RELION's two flags means 0 by the other.
  if (!use && (given.rotation || given.flip))
    use = recognise_gain(run.context(), frames, gain_image, {usual.rotation, usual.flip, usual.divides}).use;
  if (!use) return std::nullopt;
  if (*use != usual)
    run.note(job_.gain, fmt::format("{} shows that it needs {}", movie.input.path, describe_use(*use)));
  recognised_ = JournalEntry{.fingerprint = fingerprint,
                             .values = {1.0 * use->rotation, 1.0 * use->flip, use->divides ? 1.0 : 0.0}};
  return use;
}

const Image& Detector::stored_gain(Run& run, const Finding& finding) {
  const detail::OpenFile file = open_detector_file(job_.gain, run.options().open, finding.is_flipped_tiff);
  if (!stored_gain_ || gain_info_.tiff_rows != file.reader().info().tiff_rows)
    stored_gain_ = file.stack(run.cache())[0];
  gain_info_ = file.reader().info();
  return *stored_gain_;
}

void Detector::prepare_gain(Run& run) {
  const auto& [frames, is_eer, is_flipped_tiff, use] = finding_.value();
  Context& context = run.context();
  const Image& stored = stored_gain(run, *finding_);
  gain = orient_gain(context, is_eer ? on_grid_of(run.cache(), stored, frames) : stored, use);
  // EER's gains are counts, which RELION brings to a mean of 1.
  if (const double mean = is_eer && use.divides ? statistics(context, stored).mean : 0; mean > 0)
    scale(context, *gain, static_cast<float>(mean));
  gain->hint(Hint::keep_resident);

  const std::string extension = std::filesystem::path(job_.gain).extension();
  const bool is_read_alike =
      gain_info_.format == "mrc" ? extension == ".mrc"
      : is_eer && extension == ".gain"
          ? gain_info_.tiff_rows == TiffRows::top
          : (extension == ".tif" || extension == ".tiff") && gain_info_.tiff_rows == TiffRows::bottom;
  if (is_read_alike && use == GainUse{.divides = divides_by_custom(job_, is_eer)}) {
    gain_name = job_.gain;
    return;
  }
  const GainUse as_mrc{use.rotation, use.flip, use.divides != is_eer};
  gain_name =
      keep_copy(run, "gain", PixelType::float32, [&] { return orient_gain(context, stored, as_mrc); });
}

void Detector::prepare_defects(Run& run) {
  const auto& [frames, is_eer, is_flipped_tiff, use] = finding_.value();
  const detail::InputFile file(detail::split_file_name(job_.defects).file);
  if (detail::lower_case_extension(job_.defects) == ".txt" || detail::TextFile::beginning_of(file)) {
    const std::vector<std::uint8_t> map = detail::read_defect_list(detail::TextFile(file), frames);
    defects = Stack(run.cache(), frames, std::as_bytes(std::span(map)), PixelType::uint8)[0];
  } else {
    const Image map =
        open_detector_file(job_.defects, run.options().open, is_flipped_tiff).stack(run.cache())[0];
    defects = is_eer ? on_grid_of(run.cache(), map, frames) : map;
    if (defects->shape() != frames)
      throw FileError(job_.defects, fmt::format("is a map of {}, but the frames are {}",
                                                to_string(map.shape()), to_string(frames)));
  }
  defects->hint(Hint::keep_resident);
  // RELION hangs on a list with anything but bare numbers, so it always gets a map.
  defects_name = keep_copy(run, "defects", PixelType::int8, [&] {
    std::vector<float> pixels = defects->to_vector();
    for (float& pixel : pixels) pixel = pixel != 0 ? 1 : 0;
    return Image(run.cache(), finding_->frames, pixels);
  });
}

/// Its name stands for its content, as the trajectories of earlier runs may need another.
std::string Detector::keep_copy(Run& run, const std::string& kind, PixelType type,
                                const std::function<Image()>& make) const {
  const auto& [frames, is_eer, is_flipped_tiff, use] = finding_.value();
  const auto rows = run.options().open.tiff_rows;
  const std::string content =
      digest(fmt::format("{} {} {} {} {} {}", fmt::join(detector_words(job_), "\n"), to_string(frames),
                         is_eer, is_flipped_tiff, describe_use(use), rows ? to_string(*rows) : ""));
  const std::filesystem::path folder = std::filesystem::path(job_.folder) / "detector";
  const std::string path = folder / fmt::format("{}_{:.8}.mrc", kind, content);
  const WriteOptions& write = run.options().write;
  if (!run.is_root() || (run.options().update && is_signed_by(detail::read_signature(path), write.producer)))
    return path;
  Outputs outputs({.force = write.force, .producer = write.producer, .type = type}, run.log(), [] {});
  outputs.folder(folder);
  outputs.stack(outputs.protect(path)).append(make());
  outputs.commit([](const auto& /*datasets*/) {});
  return path;
}

}  // namespace imgcache::jobs
