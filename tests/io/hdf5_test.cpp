#include <cmath>
#include <future>

#include "io/file/file_stamp.hpp"
#include "io/hdf5_files.hpp"

namespace imgcache::test {
namespace {

Hdf5Id half_type() {
  Hdf5Id type(H5Tcopy(H5T_IEEE_F32LE));
  H5Tset_fields(type, 15, 10, 5, 0, 10);
  H5Tset_size(type, 2);
  H5Tset_ebias(type, 15);
  return type;
}

/// An empty dataset of floats in chunks, whose filters `set_filters` chooses.
Hdf5Id add_chunked(hid_t file, const Lengths& lengths, const Lengths& chunk,
                   const std::function<void(hid_t creation)>& set_filters) {
  const Hdf5Id creation(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_chunk(creation, static_cast<int>(chunk.size()), chunk.data());
  set_filters(creation);
  return Hdf5Id(
      H5Dcreate2(file, "data", H5T_NATIVE_FLOAT, make_space(lengths), H5P_DEFAULT, creation, H5P_DEFAULT));
}

class Hdf5 : public FormatTest {
 protected:
  std::string path = folder / "a.h5";
};

TEST_F(Hdf5, ReadsEveryNumericTypeContiguousOrChunked) {
  const Hdf5Id half = half_type();
  const Hdf5Id padded(H5Tcopy(H5T_STD_U16LE));
  H5Tset_precision(padded, 12);
  H5Tset_offset(padded, 3);
  const auto all = ramp(60);
  for (const hid_t type : {H5T_STD_I8LE, H5T_STD_U8BE, H5T_STD_I16BE, H5T_STD_U16LE, H5T_STD_I32LE,
                           H5T_STD_U32BE, H5T_STD_I64BE, H5T_STD_U64LE, H5T_IEEE_F32LE, H5T_IEEE_F32BE,
                           H5T_IEEE_F64LE, H5T_IEEE_F64BE, H5T_NATIVE_LDOUBLE, hid_t{half}, hid_t{padded}}) {
    for (const Lengths& chunk : {Lengths{}, Lengths{2, 2, 3}}) {
      add_ramp(create_file(path), "/deep/down/data", {5, 3, 4}, type, chunk);
      const auto reader = open_reader(path);
      EXPECT_EQ(read_range(*reader, 0, 5), all) << reader->info().pixel_type;
      EXPECT_EQ(read_range(*reader, 3, 1), std::vector(all.begin() + 36, all.begin() + 48));
    }
  }
}

TEST_F(Hdf5, ThreadsShareDeflatedChunksOfAnyShape) {
  for (const Lengths& chunk :
       {Lengths{1, 9, 10}, {7, 9, 10}, {2, 9, 10}, {40, 2, 3}, {300, 4, 10}, {300, 9, 10}}) {
    add_ramp(create_file(path), "data", {300, 9, 10}, H5T_STD_I32BE, chunk);
    const auto reader = open_reader(path);
    for (const int run : {1, 3, 16, 300})
      EXPECT_EQ(read_in_parallel(*reader, run), ramp(27000)) << chunk[0] << ' ' << run;
  }
}

TEST_F(Hdf5, LeavesOtherFiltersToTheLibrary) {
  const auto deflate = [](hid_t creation) { H5Pset_deflate(creation, 6); };
  const auto raw_edges = [](hid_t creation) {
    H5Pset_chunk_opts(creation, H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS);
  };
  using Setter = std::function<void(hid_t)>;
  const std::vector<std::vector<Setter>> pipelines = {{},
                                                      {deflate},
                                                      {H5Pset_shuffle},
                                                      {deflate, H5Pset_fletcher32},
                                                      {deflate, H5Pset_shuffle},
                                                      {deflate, raw_edges}};
  for (const auto& pipeline : pipelines) {
    const auto set_filters = [&](hid_t creation) {
      for (const Setter& set : pipeline) set(creation);
    };
    checked(H5Dwrite(add_chunked(create_file(path), {5, 3, 4}, {2, 2, 3}, set_filters), H5T_NATIVE_FLOAT,
                     H5S_ALL, H5S_ALL, H5P_DEFAULT, ramp(60).data()));
    EXPECT_EQ(read_in_parallel(*open_reader(path), 1), ramp(60));
  }
}

TEST_F(Hdf5, ReadsChunksThatSkippedTheirFiltersOrWereNeverWritten) {
  const auto set_filters = [](hid_t creation) {
    const float fill = 9;
    H5Pset_shuffle(creation);
    H5Pset_deflate(creation, 1);
    H5Pset_fill_value(creation, H5T_NATIVE_FLOAT, &fill);
  };
  const auto write = [&](std::size_t bytes) {
    constexpr unsigned both_skipped = 3;
    checked(H5Dwrite_chunk(add_chunked(create_file(path), {3, 1, 3}, {2, 1, 2}, set_filters), H5P_DEFAULT,
                           both_skipped, Lengths{0, 0, 0}.data(), bytes, ramp(4).data()));
  };
  write(16);
  EXPECT_THAT(read_in_parallel(*open_reader(path), 1), ElementsAre(0, 1, 9, 2, 3, 9, 9, 9, 9));
  write(12);
  EXPECT_THAT(failure_of([&] { read_all(path); }), HasSubstr("is damaged"));
  add_chunked(create_file(path), {2, 1, 1}, {1, 1, 1}, set_filters);
  EXPECT_THAT(read_all(path), ElementsAre(9, 9));
}

TEST_F(Hdf5, NamesADamagedChunkAndReadsTheOthers) {
  add_ramp(create_file(path), "data", {6, 8, 8}, H5T_NATIVE_FLOAT, {2, 8, 8});
  damage_chunk(path, "data", 1);
  const auto reader = open_reader(path);
  for (const auto& range : {std::pair{0, 6}, {2, 1}, {3, 1}}) {
    EXPECT_EQ(failure_of([&] { read_range(*reader, range.first, range.second); }),
              path + ": the deflated chunk at (2, 0, 0) of /data is damaged");
  }
  EXPECT_EQ(read_range(*reader, 0, 1), ramp(64));
}

TEST_F(Hdf5, TheRankSaysWhatTheImagesAre) {
  const auto extent = [&](const Lengths& lengths, bool volume) {
    add_ramp(create_file(path), "data", lengths, H5T_STD_I16LE, Lengths(lengths.size(), 2));
    const auto pixels = read_all(path, {volume});
    EXPECT_EQ(pixels, ramp(std::ssize(pixels)));
    return extent_of(path, {volume});
  };
  EXPECT_EQ(extent({4}, false), "1 of 4");
  EXPECT_EQ(extent({3, 4}, false), "1 of 4x3");
  EXPECT_EQ(extent({2, 3, 4}, false), "2 of 4x3");
  EXPECT_EQ(extent({2, 3, 4}, true), "1 of 4x3x2");
  EXPECT_EQ(extent({5, 2, 3, 4}, false), "5 of 4x3x2");
  EXPECT_EQ(extent({5, 2, 3, 4}, true), "5 of 4x3x2");
}

TEST_F(Hdf5, ListsTheDatasetsWhenTheNameIsMissingOrWrong) {
  {
    const Hdf5Id file = create_file(path);
    add_ramp(file, "/a", {2, 3, 4});
    add_ramp(file, "/group/b", {3, 4});
    add_ramp(file, "/labels", {2});
    add_ramp(file, "/scalar", {});
  }
  for (const char* name : {"", ":/c", ":/group"})
    EXPECT_THAT(open_failure(path + name),
                HasSubstr("/a (2, 3, 4) float32, /group/b (3, 4) float32, /labels (2) float32"));
  EXPECT_THAT(open_failure(path + ":/scalar"), HasSubstr("not an array"));
  EXPECT_EQ(extent_of(path + ":/group/b"), "1 of 4x3");
  EXPECT_EQ(extent_of(path + ":labels"), "1 of 2");
}

TEST_F(Hdf5, RefusesAFileWithoutImages) {
  create_file(path);
  EXPECT_THAT(open_failure(path), HasSubstr("no numeric dataset"));
  add_ramp(create_file(path), "data", {0, 3, 4});
  EXPECT_THAT(open_failure(path), HasSubstr("empty"));
}

TEST_F(Hdf5, FindsPixelsBehindAUserBlockOrInAnotherFile) {
  const Hdf5Id creation(H5Pcreate(H5P_FILE_CREATE));
  H5Pset_userblock(creation, 2048);
  add_ramp(create_file(path, creation), "data", {30, 40});
  EXPECT_EQ(read_all(path), ramp(1200));
  H5Lcreate_external(path.c_str(), "data", create_file(folder / "link.h5"), "link", H5P_DEFAULT, H5P_DEFAULT);
  EXPECT_EQ(read_all(folder / "link.h5:/link"), ramp(1200));
}

TEST_F(Hdf5, LeavesTheHostsErrorHandlerAloneAndUncalled) {
  H5E_auto2_t original = nullptr;
  void* original_data = nullptr;
  H5Eget_auto2(H5E_DEFAULT, &original, &original_data);
  int calls = 0;
  H5Eset_auto2(
      H5E_DEFAULT, [](hid_t, void* count) { return ++*static_cast<int*>(count); }, &calls);
  create_file(path);
  EXPECT_THAT(open_failure(path + ":/absent"), HasSubstr("no dataset"));
  EXPECT_EQ(calls, 0);
  EXPECT_LT(H5Fopen((folder / "absent.h5").c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), 0);
  EXPECT_EQ(calls, 1);
  H5Eset_auto2(H5E_DEFAULT, original, original_data);
}

TEST_F(Hdf5, WritesOneContiguousDataset) {
  write_all(path, {4, 3}, ramp(60));
  const Hdf5Id file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
  const Hdf5Id dataset(H5Dopen2(file, "/images", H5P_DEFAULT));
  ASSERT_THAT(detail::lengths_of(Hdf5Id(H5Dget_space(dataset))), ElementsAre(5, 3, 4));
  EXPECT_NE(H5Dget_offset(dataset), HADDR_UNDEF);
  std::vector<float> pixels(60);
  checked(H5Dread(dataset, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, pixels.data()));
  EXPECT_EQ(pixels, ramp(60));
}

TEST_F(Hdf5, NamesADatasetInANewFile) {
  Header header;
  header.set_pixel_size(2);
  std::string name = path + ":";
  for (int depth = 0; depth < 12; ++depth) {
    name += "/level";
    for (const int count : {1, 500}) {
      std::filesystem::remove(path);
      write_all(name, {4, 3}, ramp(12 * count), header);
      EXPECT_EQ(read_all(name), ramp(12 * count));
      EXPECT_EQ(imgcache::info(path).pixel_size, 2);
    }
  }
  EXPECT_THAT(failure_of([&] { open_writer(folder / "b.hdf:/other"); }), HasSubstr("only .h5"));
}

TEST_F(Hdf5, AddsToAFileThatIsBeingRead) {
  for (const bool in_place : {false, true}) {
    add_ramp(create_file(path), "data", {5, 3, 4}, H5T_STD_I16LE, {2, 3, 4});
    const detail::FileStamp stamp(detail::FileName{path, ""});
    const auto reader = open_reader(path);
    for (const char* name : {":/one", ":/group/two", ":/one"}) {
      const auto writer = open_writer(path + name, {.in_place = in_place});
      writer->append({4, 3}, ramp(24).data(), std::vector<Header>(2));
      writer->commit();
      EXPECT_EQ(read_all(path + name), ramp(24));
      EXPECT_THAT(failure_of([&] { open_writer(path + ":/data"); }), HasSubstr("/data is an input"));
    }
    EXPECT_NO_THROW(stamp.verify());
    EXPECT_EQ(read_range(*reader, 0, 5), ramp(60));
    std::filesystem::resize_file(path, std::filesystem::file_size(path) + 1);
    EXPECT_THROW(stamp.verify(), FileError);
    std::filesystem::remove(path);
  }
}

TEST_F(Hdf5, KeepsADatasetThatAnotherJobAddedMeanwhile) {
  const auto late = open_writer(path + ":/result");
  const auto early = open_writer(path + ":/result");
  late->append({4, 3}, ramp(12).data(), std::vector<Header>(1));
  early->append({4, 3}, ramp(24).data(), std::vector<Header>(2));
  early->commit();
  EXPECT_THAT(failure_of([&] { late->commit(); }), HasSubstr("/result was added by another job"));
  EXPECT_EQ(read_all(path), ramp(24));
}

TEST_F(Hdf5, KnowsTheFilesThatLinksAndVirtualDatasetsLeadTo) {
  add_ramp(create_file(folder / "source.h5"), "data", {3, 4});
  const Hdf5Id creation(H5Pcreate(H5P_DATASET_CREATE));
  const Hdf5Id space = make_space({3, 4});
  checked(H5Pset_virtual(creation, space, "source.h5", "data", space));
  checked(H5Dclose(H5Dcreate2(create_file(folder / "virtual.h5"), "data", H5T_NATIVE_FLOAT, space,
                              H5P_DEFAULT, creation, H5P_DEFAULT)));
  H5Lcreate_external("virtual.h5", "data", create_file(path), "image", H5P_DEFAULT, H5P_DEFAULT);
  const Hdf5Id link(H5Pcreate(H5P_LINK_CREATE));
  H5Pset_create_intermediate_group(link, 1);
  H5Lcreate_external("virtual.h5", "data", create_file(folder / "a.hdf"), "/MDF/images/0/image", link,
                     H5P_DEFAULT);

  for (const std::string& name : {path, folder / "a.hdf"}) {
    const auto reader = open_reader(name);
    EXPECT_EQ(read_range(*reader, 0, 1), ramp(12));
    EXPECT_THAT(reader->linked_files(), ElementsAre(folder / "source.h5", folder / "virtual.h5"));
    EXPECT_THAT(failure_of([&] { open_writer(folder / "source.h5"); }), HasSubstr("is an input"));
  }
  EXPECT_THAT(open_reader(folder / "source.h5")->linked_files(), IsEmpty());
}

}  // namespace
}  // namespace imgcache::test
