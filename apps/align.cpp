#include <imgcache/processors/align.hpp>
#include <imgcache/processors/transform.hpp>
#include <memory>
#include <utility>

#include "commands.hpp"
#include "support/run.hpp"
#include "support/tables.hpp"

namespace imgcache::app {
namespace {

struct Options {
  std::string particles;
  std::string references;
  std::string poses;
  std::string aligned;
  AlignOptions search;
};

AlignMethod parse_method(const std::string& name) {
  if (name == "footprint") return AlignMethod::footprint;
  throw InvalidArgument("'" + name + "' is not a method; there is: footprint");
}

/// The particles moved onto their references, each with its pose in its header.
Stack apply_poses(Context& context, const Stack& particles, const std::vector<Alignment>& alignments) {
  const std::string pose_key = "xform.align2d";
  std::vector<Pose> poses;
  poses.reserve(alignments.size());
  for (const Alignment& found : alignments) poses.push_back(found.pose);
  Stack aligned = transform(context, particles, poses);

  for (std::int64_t position = 0; position < particles.size(); ++position) {
    Header header = particles.header(position);
    if (alignments[position].status == Status::ok) {
      header.set(pose_key, to_transform(poses[position]));
    } else {
      // Even an identity pose would spread a NaN to its neighbours.
      aligned.set(position, particles[position]);
      header.erase(pose_key);
    }
    aligned.set_header(position, std::move(header));
  }
  return aligned;
}

void run_align(const Options& options, Run& run) {
  const Input particles = run.open_images(options.particles);
  const Input references = run.open_references(options.references);
  require_equal_planes(particles, references);
  Table poses = Table::of_poses(run.outputs().text(options.poses), references.images);
  StackWriter* aligned = options.aligned.empty() ? nullptr : &run.outputs().stack(options.aligned);

  AlignOptions search = options.search;
  run.for_each_batch(particles, [&](const Stack& batch, std::int64_t position) {
    search.progress = run.progress_from(position);
    const std::vector<Alignment> alignments = align(run.context(), batch, references.images, search);
    poses.append(batch, alignments);
    if (aligned != nullptr) aligned->append(apply_poses(run.context(), batch, alignments));
  });
  poses.tell_failures();
}

}  // namespace

Command align_command() {
  auto options = std::make_shared<Options>();
  return {
      .name = "align",
      .summary = "Find each particle's best reference and its pose",
      .example = "particles.hdf classes.mrcs -o poses.csv --max-shift 8 --aligned aligned.hdf",
      .flags = {argument("PARTICLES", "2D images", options->particles),
                argument("REFERENCES", "Images of the same shape", options->references),
                output_flag("POSES.csv", "Write each particle's reference, pose and score", options->poses),
                {"--method", "NAME", "footprint (default): the angle from footprints, then the shift",
                 [options](const std::string& name) { options->search.method = parse_method(name); }},
                {"--max-shift", "N",
                 "A particle's largest offset on each axis; default: a quarter of the box",
                 set_integer(options->search.max_shift, 0)},
                toggle("--no-mirror", "Do not search mirror images", options->search.mirror, false),
                {"--aligned", "OUT", "Write the particles moved onto their references",
                 set_path(options->aligned)}},
      .action = [options](Run& run) { run_align(*options, run); }};
}

}  // namespace imgcache::app
