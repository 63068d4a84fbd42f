// Aligns a stack of particles to references, and writes the aligned particles.
// Usage: example_align_stack PARTICLES REFERENCES OUTPUT

#include <cstdio>
#include <imgcache/processors.hpp>
#include <vector>

int main(int argc, char** argv) try {
  if (argc != 4) {
    std::fputs("usage: example_align_stack PARTICLES REFERENCES OUTPUT\n", stderr);
    return 2;
  }
  imgcache::Cache cache;  // on the best device there is
  imgcache::Context context(cache);
  const auto particles = imgcache::open_stack(cache, argv[1]);  // nothing is read yet
  const auto references = imgcache::open_stack(cache, argv[2]);
  imgcache::StackWriter output(argv[3]);

  // While one batch is aligned, the next is uploaded and the last is written.
  particles.for_each_batch([&](const imgcache::Stack& batch, std::int64_t /*first*/) {
    std::vector<imgcache::Pose> poses;
    for (const auto& found : align(context, batch, references)) poses.push_back(found.pose);
    output.append(transform(context, batch, poses));
  });
  output.commit();
  std::printf("aligned on %s\n%s", cache.device().name().c_str(), cache.dump().c_str());
} catch (const imgcache::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
