#include <hdf5.h>

#include <map>
#include <support/files.hpp>

#include "fixture.hpp"

namespace imgcache::test {
namespace {

/// Closes an HDF5 object, and throws in place of one that did not open.
class Handle {
 public:
  explicit Handle(hid_t id) : id_(id) {
    if (id < 0) throw std::runtime_error("cannot open a part of reference.h5");
  }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { H5Idec_ref(id_); }
  operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor)

 private:
  hid_t id_;
};

std::vector<std::string> members(hid_t group) {
  std::vector<std::string> names;
  auto note = [](hid_t, const char* name, const H5L_info_t*, void* list) {
    static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return herr_t{0};
  };
  EXPECT_GE(H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, note, &names), 0);
  return names;
}

Pixels dataset(hid_t group, const std::string& name) {
  const Handle data(H5Dopen2(group, name.c_str(), H5P_DEFAULT)), space(H5Dget_space(data));
  const int rank = H5Sget_simple_extent_ndims(space);
  if (rank < 1 || rank > 3) throw std::runtime_error(name + " is not an image");
  hsize_t zyx[3] = {1, 1, 1};
  H5Sget_simple_extent_dims(space, zyx + 3 - rank, nullptr);
  Pixels pixels({std::int64_t(zyx[2]), std::int64_t(zyx[1]), std::int64_t(zyx[0])});
  EXPECT_GE(H5Dread(data, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, pixels.values.data()), 0);
  return pixels;
}

double attribute(hid_t group, const char* name) {
  double value = 0;
  EXPECT_GE(H5Aread(Handle(H5Aopen(group, name, H5P_DEFAULT)), H5T_NATIVE_DOUBLE, &value), 0);
  return value;
}

class Eman2 : public ProcessorTest {
 protected:
  /// Our version of the result `name` in a case's group; nothing if it is unknown.
  std::optional<Image> compute(const std::string& kind, hid_t group, const std::string& name, bool texture) {
    auto input = [&](const char* which) { return image(dataset(group, which)); };
    auto correlated = [&](bool centred) {
      return ccf(context(), input("a"), input("b"), {centred, texture});
    };
    auto rows = [&](bool sum) { return ccfx(context(), input("a"), input("b"), {.sum = sum}); };
    auto print = [&](bool circular, bool unwrapped) {
      return footprint(context(), input("image"), {circular, unwrapped, texture});
    };
    const std::string result = kind + "/" + name;
    if (result == "ccf/plain" || result == "ccf_resized/plain") return correlated(false);
    if (result == "ccf/centred") return correlated(true);
    if (result == "ccfx/sum") return rows(true);
    if (result == "ccfx/rows") return rows(false);
    if (result == "footprint/circular") return print(true, true);
    if (result == "footprint/padded") return print(false, true);
    if (result == "footprint/padded_map") return print(false, false);
    if (result == "unwrap/default") return unwrap(context(), input("image"), {.texture = texture});
    if (result == "unwrap/full_turn_unweighted_r2_to_12_96_samples") {
      return unwrap(context(), input("image"), {2, 12, 96, true, false, texture});
    }
    if (result == "transform/result") {
      const Pose pose{attribute(group, "alpha"), attribute(group, "tx"), attribute(group, "ty"),
                      attribute(group, "mirror") != 0};
      return transform(context(), input("image"), pose);
    }
    return std::nullopt;
  }

  /// Returns the number of results compared.
  int check_case(const std::string& kind, hid_t group) {
    int compared = 0;
    for (const std::string& name : members(group)) {
      if (name == "a" || name == "b" || name == "image") continue;
      for (bool texture : {false, true}) {
        const std::optional<Image> ours = compute(kind, group, name, texture);
        EXPECT_TRUE(ours ? agrees(*ours, dataset(group, name)) : testing::AssertionFailure() << "no test")
            << name << (texture ? " through textures" : "");
      }
      ++compared;
    }
    if (H5Aexists(group, "edge_mean") > 0) {
      EXPECT_NEAR(edge_mean(context(), image(dataset(group, "image"))), attribute(group, "edge_mean"), 1e-6);
      ++compared;
    }
    return compared;
  }
};

TEST_P(Eman2, EveryReferenceResultIsReproduced) {
  SKIP_WITHOUT_SHARED_DATA();
  const Handle file(H5Fopen(shared_data("eman2/reference.h5").c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
  std::map<std::string, int> compared;
  for (const std::string& kind : members(file)) {
    if (kind == "decoded") continue;  // the tests of the file formats use these
    const Handle cases(H5Gopen2(file, kind.c_str(), H5P_DEFAULT));
    compared[kind] = 0;
    for (const std::string& name : members(cases)) {
      SCOPED_TRACE(kind + "/" + name);
      compared[kind] += check_case(kind, Handle(H5Gopen2(cases, name.c_str(), H5P_DEFAULT)));
    }
  }
  const std::map<std::string, int> all = {{"ccf", 14},       {"ccf_resized", 2}, {"ccfx", 8},
                                          {"footprint", 19}, {"transform", 4},   {"unwrap", 18}};
  EXPECT_EQ(compared, all);
}

IMGCACHE_TEST_ON_EACH_DEVICE(Eman2);

}  // namespace
}  // namespace imgcache::test
