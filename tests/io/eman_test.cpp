#include <cmath>
#include <future>
#include <map>

#include "io/hdf5_files.hpp"

namespace imgcache::test {
namespace {

template <class T>
void add_attribute(hid_t file, const char* object, const char* name, hid_t type, T value) {
  const Hdf5Id owner(H5Oopen(file, object, H5P_DEFAULT));
  checked(H5Awrite(Hdf5Id(H5Acreate2(owner, name, type, make_space({}), H5P_DEFAULT, H5P_DEFAULT)), type,
                   &value));
}

class Eman : public FormatTest {
 protected:
  std::string path = folder / "a.h5";
};

TEST_F(Eman, SkipsGapsAndOrdersImagesByNumber) {
  {
    const Hdf5Id file = create_file(path);
    for (const std::string number : {"10", "2", "0"})
      add_ramp(file, "/MDF/images/" + number + "/image", {3, 4});
    add_attribute(file, "/MDF/images/10", "EMAN.class_id", H5T_NATIVE_INT, 7);
  }
  const auto reader = open_reader(path);
  EXPECT_EQ(reader->info().format, "eman-hdf");
  ASSERT_EQ(reader->info().count, 3);
  EXPECT_THAT((std::array{reader->index(0), reader->index(1), reader->index(2)}), ElementsAre(0, 2, 10));
  EXPECT_EQ(reader->header(2).get<std::int64_t>("class_id"), 7);
  EXPECT_EQ(extent_of(path, {.volume = true}), "1 of 4x3x3");
}

TEST_F(Eman, ScalesEachBitReducedImageByItsOwnRange) {
  {
    const Hdf5Id file = create_file(path);
    for (const int i : {0, 1}) {
      const std::string group = "/MDF/images/" + std::to_string(i);
      add_ramp(file, group + "/image", {2, 2}, H5T_STD_U8LE, i == 0 ? Lengths{1, 2} : Lengths{});
      add_attribute(file, group.c_str(), "EMAN.stored_renderbits", H5T_NATIVE_INT, 2);
      add_attribute(file, group.c_str(), "EMAN.stored_rendermin", H5T_NATIVE_INT, -3);
      add_attribute(file, group.c_str(), "EMAN.stored_rendermax", H5T_NATIVE_DOUBLE, 3.0 + 6 * i);
    }
  }
  const auto reader = open_reader(path);
  for (int pass = 0; pass < 2; ++pass)
    EXPECT_THAT(read_range(*reader, 0, 2), ElementsAre(-3, -1, 1, 3, -3, 1, 5, 9));
}

TEST_F(Eman, ReadsImagesOfEveryStorageOnEachPass) {
  const std::array<std::pair<hid_t, Lengths>, 5> storages = {{{H5T_NATIVE_FLOAT, {}},
                                                              {H5T_STD_I16BE, {}},
                                                              {H5T_STD_U16LE, {2, 4}},
                                                              {H5T_NATIVE_FLOAT, {3, 4}},
                                                              {H5T_NATIVE_DOUBLE, {2, 3}}}};
  for (const hsize_t user_block : {0, 512}) {
    std::vector<float> expected;
    {
      const Hdf5Id creation(H5Pcreate(H5P_FILE_CREATE));
      H5Pset_userblock(creation, user_block);
      const Hdf5Id file = create_file(path, creation);
      for (int i = 0; i < 150; ++i) {
        const std::string name = "/MDF/images/" + std::to_string(i) + "/image";
        add_ramp(file, name, {3, 4}, storages[i % 5].first, storages[i % 5].second);
        for (const float value : ramp(12)) expected.push_back(static_cast<float>(12 * i) + value);
        checked(H5Dwrite(Hdf5Id(H5Dopen2(file, name.c_str(), H5P_DEFAULT)), H5T_NATIVE_FLOAT, H5S_ALL,
                         H5S_ALL, H5P_DEFAULT, &expected[expected.size() - 12]));
      }
    }
    for (const int run : {1, 8}) {
      const auto reader = open_reader(path);
      for (int pass = 0; pass < 2; ++pass) EXPECT_EQ(read_in_parallel(*reader, run), expected);
    }
  }
}

TEST_F(Eman, LaterPassesDoNotNeedTheLibrary) {
  {
    const Hdf5Id file = create_file(path);
    add_ramp(file, "/MDF/images/0/image", {3, 4}, H5T_STD_U8LE, {1, 4});
    add_ramp(file, "/MDF/images/1/image", {3, 4}, H5T_STD_I16LE);
    add_ramp(file, "/MDF/images/2/image", {3, 4});
  }
  const auto reader = open_reader(path);
  const auto first_pass = read_range(*reader, 0, 3);
  std::future<std::vector<float>> second_pass;
  {
    const detail::Hdf5Lock lock;
    second_pass = std::async(std::launch::async, [&] { return read_range(*reader, 0, 3); });
    EXPECT_EQ(second_pass.wait_for(std::chrono::seconds(30)), std::future_status::ready);
  }
  EXPECT_EQ(second_pass.get(), first_pass);
}

TEST_F(Eman, ABadImageFailsOnlyItsOwnReads) {
  {
    const Hdf5Id file = create_file(path);
    for (int i = 0; i < 8; ++i) {
      const std::string group = "/MDF/images/" + std::to_string(i);
      add_ramp(file, group + (i == 5 ? "/other" : "/image"), {8, 8}, H5T_NATIVE_FLOAT, {8, 8});
    }
  }
  damage_chunk(path, "/MDF/images/6/image", 0);
  const auto reader = open_reader(path);
  EXPECT_EQ(failure_of([&] { read_range(*reader, 0, 5); }), "no error");
  EXPECT_EQ(failure_of([&] { read_range(*reader, 5, 1); }),
            path + ": the pixels of image 5 are missing or damaged");
  EXPECT_EQ(failure_of([&] { read_range(*reader, 6, 1); }),
            path + ": the deflated chunk at (0, 0) of /MDF/images/6/image is damaged");
  EXPECT_EQ(read_range(*reader, 7, 1), ramp(64));
}

TEST_F(Eman, OpticsAreAllThatTheCtfAndThePixelSizeNeed) {
  Header header;
  header.set_pixel_size(1.5);
  header.set_ctf(
      {.defocus_u = 12000, .defocus_v = 11000, .voltage = 300, .correction = CtfCorrection::premultiplied});
  path = folder / "a.hdf";
  write_all(path, {4, 3}, ramp(24), header);
  for (const std::string& name : {path, save(folder / "a.lst", "#LST\n0\ta.hdf\n1\ta.hdf\n")}) {
    const Header optics = open_reader(name)->optics(1);
    EXPECT_EQ(optics.pixel_size(), 1.5);
    EXPECT_EQ(optics.get<std::string>("ctf"), eman_attributes(header).get<std::string>("ctf"));
    EXPECT_EQ(optics.ctf().value().correction, CtfCorrection::premultiplied);
    EXPECT_TRUE(optics.contains("ctf_phase_flipped") && !optics.contains("mean"));
  }
}

TEST_F(Eman, ANewCtfIsWrittenWithTheOldBFactorAndCurves) {
  Header header;
  header.set("ctf", "E1 0 0 80 10 300 2.7 2.5 0.01 2,4,5 1,3");
  header.set_ctf({21000, 20000, 45, 200, 1.4, 0.07, 0, CtfCorrection::phase_flipped});
  write_all(folder / "a.hdf", {2, 2}, ramp(4), header);
  const Header kept = open_reader(folder / "a.hdf")->header(0);
  EXPECT_EQ(kept.get<std::string>("ctf"), "E2.05 0.1 45 80 7 200 1.4 2.5 0.01 2,4,5 1,3");
  EXPECT_EQ(kept.get<std::int64_t>("ctf_phase_flipped"), 1);
  EXPECT_FALSE(kept.contains("ctf_replaced"));
}

TEST_F(Eman, ImagesOfDifferingShapesAreAnError) {
  {
    const Hdf5Id file = create_file(path);
    for (const int i : {0, 1, 2}) {
      add_ramp(file, "/MDF/images/" + std::to_string(i) + "/image", i == 1 ? Lengths{4, 3} : Lengths{3, 4});
    }
  }
  EXPECT_THAT(failure_of([&] { read_all(path); }), HasSubstr("image 0 is 4x3, but image 1 is 3x4"));
}

TEST_F(Eman, ReadsAttributesOfOtherWriters) {
  {
    const Hdf5Id file = create_file(path);
    add_ramp(file, "/MDF/images/0/image", {3, 4});
    const Hdf5Id text(H5Tcopy(H5T_C_S1));
    H5Tset_size(text, 2);
    H5Tset_strpad(text, H5T_STR_NULLPAD);
    add_attribute(file, "/MDF/images/0", "EMAN.unterminated", text, std::array{'a', 'b'});
    H5Tset_size(text, H5T_VARIABLE);
    add_attribute(file, "/MDF/images/0", "EMAN.variable", text, static_cast<const char*>("text"));
    add_attribute(file, "/MDF/images/0", "EMAN.apix_x", H5T_NATIVE_DOUBLE, 1.1);
    add_attribute(file, "/MDF/images/0", "unprefixed", H5T_NATIVE_INT, 1);
  }
  Header expected;
  expected.set("unterminated", "ab");
  expected.set("variable", "text");
  expected.set("apix_x", 1.1);
  expected.set("imgcache.bottom_up", true);
  EXPECT_EQ(open_reader(path)->header(0), expected);
}

TEST_F(Eman, KeepsHeadersAndShowsEman2OnlyWhatItReads) {
  Header header;
  header.set("good", true);
  header.set("bad", false);
  header.set("letter_t", std::int64_t{'T'});
  header.set("score", 0.1);
  header.set("ctf", "E1 0.05 30");
  header.set("blank", "");
  header.set("members", ramp<std::int64_t>(20000));
  header.set("one_member", std::vector<std::int64_t>{4});
  header.set("weights", std::vector{0.5, -2.0});
  header.set("xform.align2d", to_transform({30, 2, -3, true}));
  Header foreign;
  foreign.set("huge", std::int64_t{1} << 40);
  foreign.set("names", std::vector<std::string>{"a", "", "ccc"});
  foreign.set("none", std::vector<double>{});
  for (const auto& [key, value] : foreign) header.set(key, value);
  path = folder / "a.hdf";
  write_all(path, {4, 3}, ramp(24), header);

  const Header kept = open_reader(path)->header(1);
  const std::map<std::string, Attribute> found(kept.begin(), kept.end());
  const Hdf5Id file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
  const Hdf5Id group(H5Gopen2(file, "/MDF/images/1", H5P_DEFAULT));
  for (const auto& [key, value] : header) {
    EXPECT_TRUE(found.contains(key) && found.at(key) == value) << key;
    const std::string name = "EMAN." + key;
    ASSERT_EQ(H5Aexists(group, name.c_str()) > 0, !foreign.contains(key)) << key;
    if (foreign.contains(key)) continue;
    const Hdf5Id type(H5Aget_type(Hdf5Id(H5Aopen(group, name.c_str(), H5P_DEFAULT))));
    EXPECT_TRUE(H5Tis_variable_str(type) == 0 && H5Tget_size(type) != 8) << key;
  }
  int last = 0;
  H5Aread(Hdf5Id(H5Aopen_by_name(file, "/MDF/images", "imageid_max", H5P_DEFAULT, H5P_DEFAULT)),
          H5T_NATIVE_INT, &last);
  EXPECT_EQ(last, 1);
}

TEST_F(Eman, RewritesWhatDescribesThePixels) {
  Header stale;
  for (const char* key : {"nx", "nz", "datatype", "mean", "stored_renderbits", "stored_rendermin"})
    stale.set(key, 99.0);
  path = folder / "a.hdf";
  write_all(path, {2, 2}, {0, 1, 2, 6}, stale);
  const Header header = open_reader(path)->header(0);
  for (const auto& [key, value] :
       std::map<std::string, int>{{"nx", 2}, {"ny", 2}, {"nz", 1}, {"datatype", 7}}) {
    EXPECT_EQ(header.get<std::int64_t>(key), value) << key;
  }
  const std::map<std::string, double> statistics = {{"minimum", 0},
                                                    {"maximum", 6},
                                                    {"mean", 2.25},
                                                    {"sigma", std::sqrt(20.75 / 3)},
                                                    {"square_sum", 41},
                                                    {"mean_nonzero", 3},
                                                    {"sigma_nonzero", std::sqrt(7.0)}};
  for (const auto& [key, value] : statistics) EXPECT_NEAR(header.get<double>(key), value, 1e-6) << key;
  EXPECT_FALSE(header.contains("stored_renderbits") || header.contains("stored_rendermin"));
}

}  // namespace
}  // namespace imgcache::test
