#include "classes/class_outputs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "batch/side_thread.hpp"
#include "classes/duplicates.hpp"
#include "classes/relion_model.hpp"
#include "core/pose_algebra.hpp"
#include "io/signature.hpp"
#include "outputs/class_counts.hpp"
#include "run/particle_options.hpp"
#include "tables/star_columns.hpp"

namespace imgcache::jobs {
namespace {

/// Those by which a classes.csv of any release is known.
constexpr std::string_view class_columns = "class,size,resolution,unit";
constexpr std::array class_stars = {"particles.star", "selected.star",  "model.star",
                                    "run_data.star",  "run_model.star", "run_optimiser.star"};

std::string class_pose_columns() { return fmt::format("image,{}", assignment_columns); }

std::string describe_classes(const Classification& result) {
  const char* unit = result.averages.header(0).pixel_size() ? "angstroms" : "pixels";
  std::string text = fmt::format("{},quality,good\n", class_columns);
  for (std::size_t number = 0; const ClassSummary& summary : result.classes) {
    text += fmt::format("{},{},{},{},{:.4f},{:d}\n", number++, summary.size,
                        summary.resolution ? fmt::format("{:.2f}", *summary.resolution) : "", unit,
                        summary.quality, summary.good);
  }
  return text;
}

Pose only_centred(const Pose& pose) {
  const auto [x, y] = detail::origin_of(pose);
  return {.tx = x, .ty = y};
}

detail::TextOutput& open_class_star(Run& run, const std::string& path) {
  return run.outputs().poses(run.outputs().protect(path));
}

std::optional<Ctf> first_ctf(const Stack& particles, CtfMode mode) {
  return mode == CtfMode::none ? std::nullopt : particles.header(0).ctf();  // unused, it may be malformed
}

}  // namespace

ClassOutputs::StarFiles::StarFiles(Run& run, const std::filesystem::path& folder,
                                   const detail::ListContent& content)
    : data{open_class_star(run, folder / "particles.star"), open_class_star(run, folder / "run_data.star")},
      model{open_class_star(run, folder / "model.star"), open_class_star(run, folder / "run_model.star")},
      optimiser(open_class_star(run, folder / "run_optimiser.star")),
      particles(run, data, content) {
  model.append(detail::star_remarks(
      detail::home_remark_for(detail::ListedPaths(model.path()), {folder / "classes.mrcs"}, true)));
}

ClassOutputs::ClassOutputs(const ClassifyJob& job, Run& run, const Input& particles)
    : job_(job),
      run_(run),
      particles_(particles),
      folder_(job.folder),
      averages_(run.outputs().stack(run.outputs().protect(folder_ / "classes.mrcs"))),
      summary_(run.outputs().text(run.outputs().protect(folder_ / "classes.csv", class_columns))) {
  detail::ListContent content = list_content(particles.file);
  content.overrides = ParticleOptions(job).overrides();
  content.probabilities = content.groups = true;
  poses_.emplace(run, run.outputs().protect(folder_ / "poses.csv", class_pose_columns()), content);

  const std::string& format = particles.file.reader().info().format;
  if (format == "star" || format == "cs" || format == "picks" || is_own_star("particles.star")) {
    star_.emplace(run, folder_, content);
    selected_.emplace(run, open_class_star(run, folder_ / "selected.star"), content);
    if (job.options.mirror)
      run.note(star_->data.path(),
               "STAR cannot hold a mirror, so this gets the classes and the origins, with all angles 0");
    deal_with_stale("selected.csv", has_own_csv_selection(), "their selection is selected.star");
  } else {
    selected_.emplace(run, run.outputs().protect(folder_ / "selected.csv", class_pose_columns()), content);
    for (const char* name : class_stars)
      deal_with_stale(name, is_own_star(name), "only STAR input gives one");
  }
  listed_ = list_particles(particles);
}

std::vector<std::string> ClassOutputs::paths(const std::filesystem::path& folder) {
  std::vector<std::string> paths;
  for (const char* name : {"classes.mrcs", "classes.csv", "poses.csv", "selected.csv"})
    paths.push_back(folder / name);
  for (const char* name : class_stars) paths.push_back(folder / name);
  return paths;
}

bool ClassOutputs::is_own_star(const char* name) const {
  return is_signed_by(detail::read_signature(folder_ / name), run_.options().write.producer);
}

/// One beside our selected.star is the user's, though select gives it the same columns.
bool ClassOutputs::has_own_csv_selection() const {
  const std::string path = folder_ / "selected.csv";
  std::error_code absent;
  return std::filesystem::is_regular_file(path, absent) && !is_own_star("selected.star") &&
         has_columns(detail::InputFile(path), class_pose_columns());
}

void ClassOutputs::deal_with_stale(const char* name, bool is_own, std::string_view cause) {
  const std::string path = folder_ / name;
  if (is_own && !detail::FileInUse::covers(path)) {
    run_.outputs().retire(path);
  } else if (std::error_code ignored; std::filesystem::exists(path, ignored)) {
    run_.note(path, fmt::format("is left as it was, and does not match the new classes: {}", cause));
  }
}

std::int64_t ClassOutputs::write(const Classification& result) {
  tie_to_counts(result.averages);
  averages_.append(result.averages);
  summary_.append(describe_classes(result));
  for (const Alignment& found : result.poses) run_.count(found.status);
  run_.tell_failures();

  std::vector<std::int64_t> all(result.poses.size());
  std::iota(all.begin(), all.end(), 0);
  // Each table of a million rows takes seconds, so they are filled side by side.
  SideThread for_csv;
  SideThread for_star;
  auto csv = for_csv.start([&] { fill(poses_.value(), false, result, all); });
  auto star = for_star.start([&] {
    if (star_) fill(star_->particles, true, result, all);
  });
  const std::vector<std::int64_t> good = result.selected();
  const std::vector<std::int64_t> selected =
      without_duplicates(good, listed_, result.poses, result.diameter / 2);
  fill(selected_.value(), star_.has_value(), result, selected);
  wait_for(std::move(csv));
  wait_for(std::move(star));

  poses_.value().finish();
  if (star_) {
    star_->particles.finish();
    write_model(result);
  }
  selected_.value().finish();
  note_selection(result, std::ssize(good), std::ssize(selected));
  return std::ssize(selected);
}

void ClassOutputs::fill(PoseOutput& table, bool is_star, const Classification& result,
                        std::span<const std::int64_t> positions) const {
  for (const std::int64_t i : positions) {
    if (i % 4096 == 0) Interruption::check();
    const Alignment& found = result.poses[i];
    if (found.status != Status::ok) {
      table.add(particles_.first + i, found);
      continue;
    }
    table.add(
        particles_.first + i,
        detail::Assignment{.reference = found.reference,
                           .pose = is_star && job_.options.mirror ? only_centred(found.pose) : found.pose,
                           .score = found.score,
                           .probability = result.probabilities[i],
                           .group = listed_[i].group});
  }
}

void ClassOutputs::write_model(const Classification& result) {
  const Preprocessing& given = job_.options.preprocessing;
  StarFiles& star = star_.value();
  star.model.append(relion_model(result, listed_, folder_ / "classes.mrcs"));
  star.optimiser.append(relion_optimiser(result, given, first_ctf(particles_.images, given.ctf),
                                         folder_ / "run_model.star", folder_ / "run_data.star"));
}

void ClassOutputs::note_selection(const Classification& result, std::int64_t in_good_classes,
                                  std::int64_t selected) {
  const std::string path = folder_ / (star_ ? "selected.star" : "selected.csv");
  const auto good = std::ranges::count_if(result.classes, &ClassSummary::good);
  if (good == 0) {
    return run_.note(
        path, "is empty, as no class is good; look at classes.mrcs, and choose any with imgcache select");
  }
  std::string line = fmt::format("{} of {} classes {} good; selected {} of {}", good, result.classes.size(),
                                 good == 1 ? "is" : "are", selected, count_images(std::ssize(result.poses)));
  if (const std::int64_t dropped = in_good_classes - selected; dropped > 0)
    line += fmt::format(", after dropping {} duplicate{}", dropped, dropped == 1 ? "" : "s");
  run_.note(path, line);
}

}  // namespace imgcache::jobs
