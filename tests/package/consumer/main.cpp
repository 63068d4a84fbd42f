// Uses what each dependency gives the library: a file in HDF5, transforms, matrix products and a PNG.

#include <cmath>
#include <cstdio>
#include <imgcache/jobs.hpp>

namespace {

imgcache::Image three_blobs(imgcache::Cache& cache) {
  imgcache::Image image(cache, {48, 48});
  const auto pixels = image.overwrite_cpu();
  for (int y = 0; y < 48; ++y) {
    for (int x = 0; x < 48; ++x) {
      const auto blob = [&](int cx, int cy) {
        return std::exp(-std::pow(std::hypot(x - cx, y - cy) / 3, 2));
      };
      pixels(x, y) = static_cast<float>(3 * blob(32, 24) + 2 * blob(20, 31) + blob(19, 17));
    }
  }
  return image;
}

bool finds_the_pose(imgcache::Cache& cache) {
  imgcache::Context context(cache);
  const auto reference = three_blobs(cache);
  write_stack(transform(context, reference, {.alpha = 90}), "turned.hdf");
  const auto found = align(context, open_stack(cache, "turned.hdf")[0], reference);
  std::printf("alpha %.1f, score %.3f, on %s\n", found.pose.alpha, found.score, cache.device().id().c_str());
  return std::abs(found.pose.alpha - 270) < 1 && !found.pose.mirror && found.score > 0.99;
}

bool runs_a_job() { return run(imgcache::ShowJob{{"turned.hdf"}, "turned.png"}).images == 1; }

bool errors_keep_their_type(imgcache::Cache& cache) try {
  open_stack(cache, "absent.mrcs");
  return false;
} catch (const imgcache::FileError&) {
  return true;
}

}  // namespace

int main() {
  imgcache::Cache cache;
  return finds_the_pose(cache) && runs_a_job() && errors_keep_their_type(cache) ? 0 : 1;
}
