#include <cmath>
#include <functional>
#include <future>
#include <thread>

#include "io/file/file_stamp.hpp"
#include "io/format_test.hpp"
#include "io/hdf5/api.hpp"

namespace imgcache::test {
namespace {

using detail::checked;
using detail::Hdf5Id;
using detail::make_space;
using Lengths = std::vector<hsize_t>;

Hdf5Id create_file(const std::string& path, hid_t creation = H5P_DEFAULT) {
  return Hdf5Id(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation, H5P_DEFAULT));
}

/// Holds 0, 1, 2 and so on. With `chunk`, it is shuffled and deflated.
void add_ramp(hid_t file, const std::string& name, const Lengths& lengths, hid_t type = H5T_NATIVE_FLOAT,
              const Lengths& chunk = {}) {
  const Hdf5Id link(H5Pcreate(H5P_LINK_CREATE));
  const Hdf5Id creation(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_create_intermediate_group(link, 1);
  if (!chunk.empty()) {
    H5Pset_chunk(creation, static_cast<int>(chunk.size()), chunk.data());
    H5Pset_shuffle(creation);
    H5Pset_deflate(creation, 1);
  }
  const Hdf5Id space = make_space(lengths);
  const Hdf5Id dataset(H5Dcreate2(file, name.c_str(), type, space, link, creation, H5P_DEFAULT));
  const auto values = ramp(H5Sget_simple_extent_npoints(space));
  checked(H5Dwrite(dataset, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()));
}

template <class T>
void add_attribute(hid_t file, const char* object, const char* name, hid_t type, T value) {
  const Hdf5Id owner(H5Oopen(file, object, H5P_DEFAULT));
  checked(H5Awrite(Hdf5Id(H5Acreate2(owner, name, type, make_space({}), H5P_DEFAULT, H5P_DEFAULT)), type,
                   &value));
}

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

/// Spoils a byte in the middle of a dataset's chunk.
void damage_chunk(const std::string& path, const char* name, hsize_t chunk) {
  haddr_t address = 0;
  hsize_t size = 0;
  {
    const Hdf5Id file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
    const Hdf5Id dataset(H5Dopen2(file, name, H5P_DEFAULT));
    checked(
        H5Dget_chunk_info(dataset, Hdf5Id(H5Dget_space(dataset)), chunk, nullptr, nullptr, &address, &size));
  }
  std::string bytes = bytes_of(path);
  bytes[address + size / 2] ^= 0x55;
  save(path, bytes);
}

/// Four threads take turns at runs of `run` images, as the cache's do.
std::vector<float> read_in_parallel(const Reader& reader, std::int64_t run) {
  const FileInfo& info = reader.info();
  std::vector<float> pixels(info.count * info.shape.size(), -777);
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      for (std::int64_t first = thread * run; first < info.count; first += 4 * run)
        reader.read(first, std::min(run, info.count - first), &pixels[first * info.shape.size()]);
    });
  }
  threads.clear();
  return pixels;
}

class Hdf5 : public FormatTest {
 protected:
  std::string path = folder / "a.h5";
};
using Eman = Hdf5;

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
  EXPECT_THAT(open_failure(path + ":/scalar"), HasSubstr("1 to 4 dimensions"));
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
