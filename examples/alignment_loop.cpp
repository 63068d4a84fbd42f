// An alignment loop of your own. The particles are prepared once, and stay on the device.
// Usage: example_alignment_loop PARTICLES.star OUT.star [REFERENCES]

#include <algorithm>
#include <cstdio>
#include <imgcache/processors.hpp>
#include <vector>

namespace ic = imgcache;

int main(int argc, char** argv) try {
  if (argc < 3)
    throw ic::InvalidArgument("usage: example_alignment_loop PARTICLES.star OUT.star [REFERENCES]");
  ic::Cache cache;
  ic::Context context(cache);
  const ic::Table table = ic::read_table(argv[1]);
  const ic::Stack particles =
      map_batches(context, open_stack(cache, table), [&](const ic::Stack& batch, auto) {
        const ic::Stack flipped = apply_ctf(context, batch, ic::CtfOperation::flip);
        return mask(context, normalise(context, bin(context, flipped, 2)));
      });

  const ic::Stack first = particles.slice(0, std::min<std::int64_t>(particles.size(), 3));
  ic::Stack references = argc > 3 ? open_stack(cache, argv[3]) : ic::Stack(mean(context, first));
  std::vector<ic::Alignment> poses;
  for (int round = 0; round < 4; ++round) {
    poses = align(context, particles, references, {.mirror = false});  // STAR cannot hold a mirror
    ic::Averager averager(context, particles, references.size());
    averager.add(particles, poses);
    references = averager.averages();
  }
  write_table(table.with_poses(poses, particles), argv[2]);

  // The averages of two halves of the largest class.
  std::vector<int> sizes(references.size());
  for (const ic::Alignment& found : poses)
    if (found.status == ic::Status::ok) ++sizes[found.reference];
  const std::int64_t largest = std::ranges::max_element(sizes) - sizes.begin();
  std::vector<ic::Stack> halves;
  for (const std::int64_t half : {0, 1}) {
    std::vector<std::int64_t> members;
    std::vector<ic::Pose> moves;
    for (std::int64_t i = 0, seen = 0; i < particles.size(); ++i) {
      if (poses[i].reference != largest || seen++ % 2 != half) continue;
      members.push_back(i);
      moves.push_back(poses[i].pose);
    }
    halves.emplace_back(mean(context, transform(context, select(context, particles, members), moves)));
  }
  const ic::Image curve = frc(context, halves[0], halves[1])[0];
  for (int ring = 0; const float value : curve.to_vector())
    std::printf("ring %3d  FRC %6.3f\n", ring++, value);
  std::printf("resolution: %.1f A\n", resolution(curve));
  std::printf("downloaded: %lld bytes\n", static_cast<long long>(cache.counters().bytes_downloaded));
} catch (const ic::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
