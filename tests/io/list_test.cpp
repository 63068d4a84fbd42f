#include <fmt/core.h>

#include <thread>

#include "io/file/text_file.hpp"
#include "io/format_test.hpp"
#include "io/lists/listed_stacks.hpp"
#include "tables/row_positions.hpp"

namespace imgcache::test {
namespace {

namespace fs = std::filesystem;

constexpr Shape two_pixels{2};

std::string loop_of(const std::string& block, const std::vector<std::string>& labels,
                    const std::string& rows) {
  std::string text = "data_" + block + "\nloop_\n";
  for (const std::string& label : labels) text += "_rln" + label + "\n";
  return text + rows;
}

std::string star_naming(const std::string& rows) { return loop_of("particles", {"ImageName"}, rows); }

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

class ListTest : public FormatTest {
 protected:
  /// Image i of a.mrcs is (2i, 2i + 1), and b.mrcs goes on from 8.
  void SetUp() override {
    Header header;
    header.set_pixel_size(3);
    write_all(folder / "a.mrcs", two_pixels, ramp(8), header);
    write_all(folder / "b.mrcs", two_pixels, {8, 9, 10, 11});
  }

  std::string list(const std::string& text, const std::string& name = "p.star") {
    return save(folder / name, text);
  }
};

TEST_F(ListTest, StarGathersImagesFromSeveralStacks) {
  const std::string path =
      list(star_naming("2@a.mrcs\n3@a.mrcs\n000002@b.mrcs\n4@a.mrcs\n1@a.mrcs:mrcs\n1@a.mrcs\n"));
  EXPECT_EQ(imgcache::info(path).format, "star");
  EXPECT_THAT(read_all(path), ElementsAre(2, 3, 4, 5, 10, 11, 6, 7, 0, 1, 0, 1));
  const auto reader = open_reader(path);
  EXPECT_THAT(read_range(*reader, 1, 2), ElementsAre(4, 5, 10, 11));
  EXPECT_EQ(reader->header(0).pixel_size(), 3);
  EXPECT_EQ(reader->header(2).pixel_size(), 3);
  EXPECT_THAT(reader->info().notes, ElementsAre(HasSubstr("b.mrcs has no pixel size")));
}

TEST_F(ListTest, OpticsGroupsGiveEachImageItsPixelSizeAndCtf) {
  const std::string path =
      list(loop_of("optics",
                   {"OpticsGroup", "ImagePixelSize", "Voltage", "SphericalAberration", "AmplitudeContrast",
                    "CtfDataArePhaseFlipped", "CtfDataAreCtfPremultiplied"},
                   "7 2 200 1.4 0.25 1 0\n3 4 300 2.7 0 0 1\n") +
           loop_of("particles",
                   {"ImageName", "OpticsGroup", "DefocusU", "DefocusV", "DefocusAngle", "PhaseShift",
                    "AnglePsi", "OriginXAngst", "OriginYAngst", "OriginX"},
                   "1@a.mrcs 7 12500 7500 30 0 -90 6 2 99\n2@a.mrcs 3 5000 5000 0 150 0 6 2 99\n"));
  const auto reader = open_reader(path);
  EXPECT_THAT(reader->info().notes, ElementsAre(HasSubstr("from 2 to 4")));
  const Header first = reader->header(0);
  EXPECT_EQ(first.pixel_size(), 2);
  EXPECT_EQ(first.ctf(), (Ctf{12500, 7500, 30, 200, 1.4, 0.25, 0, CtfCorrection::phase_flipped}));
  EXPECT_EQ(first.get<Transform>("xform.align2d"), to_transform({90, 1, -3}));
  const Header second = reader->header(1);
  EXPECT_EQ(second.pixel_size(), 4);
  EXPECT_NEAR(second.ctf()->phase_shift, 150, 1e-6);
  EXPECT_EQ(second.ctf()->correction, CtfCorrection::premultiplied);
  EXPECT_EQ(second.get<Transform>("xform.align2d"), to_transform({0, 1.5, 0.5}));
}

TEST_F(ListTest, Relion30HasAMagnificationAndOriginsInPixels) {
  const auto reader =
      open_reader(list(loop_of("", {"ImageName", "DetectorPixelSize", "Magnification", "OriginX", "DefocusU"},
                               "1@b.mrcs 5 25000 3 1e4")));
  EXPECT_EQ(reader->info().pixel_size, 2);
  EXPECT_EQ(reader->header(0).get<Transform>("xform.align2d"), to_transform({0, 3, 0}));
  EXPECT_EQ(reader->header(0).ctf(), std::nullopt);
  EXPECT_THAT(reader->info().notes, ElementsAre(HasSubstr("no rlnVoltage")));
}

TEST_F(ListTest, AModelGivesItsClasses) {
  const std::string path = list("data_model_general\n_rlnNrClasses 2\n_rlnPixelSize 1.5\n" +
                                loop_of("model_classes", {"ReferenceImage"}, "1@b.mrcs\n2@b.mrcs\n") +
                                loop_of("model_class_1", {"SpectralIndex"}, "0\n1\n2\n"));
  EXPECT_THAT(read_all(path), ElementsAre(8, 9, 10, 11));
  EXPECT_EQ(imgcache::info(path).pixel_size, 1.5);
}

TEST_F(ListTest, PathsResolveFromTheWorkingFolderThenUpwards) {
  fs::create_directories(folder / "job/deep");
  fs::create_directory(folder / "work");
  const std::string path = list(star_naming("1@a.mrcs"), "job/deep/p.star");
  EXPECT_THAT(read_all(path), ElementsAre(0, 1));
  write_all(folder / "job/a.mrcs", two_pixels, {20, 21});
  EXPECT_THAT(read_all(path), ElementsAre(20, 21));
  write_all(folder / "work/a.mrcs", two_pixels, {30, 31});
  const fs::path before = fs::current_path();
  fs::current_path(folder / "work");
  EXPECT_THAT(read_all(path), ElementsAre(20, 21)) << "the list is no part of this folder's project";
  fs::current_path(folder / ".");
  EXPECT_THAT(read_all(path), ElementsAre(0, 1));
  fs::current_path(before);
}

TEST_F(ListTest, TextAsPeopleSaveItGivesTheSameImages) {
  fs::copy(folder / "b.mrcs", folder / "caf\xC3\xA9's stack.mrcs");
  fs::copy(folder / "b.mrcs", folder / "data_b.mrcs");
  const std::string star = loop_of("particles", {"MicrographName", "ImageName"}, "m 2@a.mrcs\nm 1@b.mrcs\n");
  const std::string lst = "#LSX\n# a comment\n# 12\n1\ta.mrcs   \n0\tb.mrcs   \n";
  std::vector<std::string> texts = {replaced(star, " ", "\t"),
                                    replaced(star, "data_particles\nloop_", "DATA_Particles\nLOOP_"),
                                    replaced(star, "rlnImageName", "RLNIMAGENAME #2"),
                                    replaced(star, "m 1", "data_b.mrcs 1"),
                                    replaced(star, "a.mrcs", "a.mrcs # the first"),
                                    replaced(star, "1@b.mrcs", "'1@caf\xC3\xA9's stack.mrcs'"),
                                    replaced(star, "1@b.mrcs", "\"1@caf\xC3\xA9's stack.mrcs\""),
                                    replaced(lst, "b.mrcs", "caf\xC3\xA9's stack.mrcs"),
                                    "#LST\n1 a.mrcs a remark\n0  \"caf\xC3\xA9's stack.mrcs\"\n"};
  for (const std::string& clean : {star, lst}) {
    std::string utf16 = "\xFF\xFE";
    for (const char c : clean) utf16 += {c, '\0'};
    EXPECT_THAT(open_failure(list(utf16, "wide.star")), HasSubstr("wide.star: is not a text file in UTF-8"));
    texts.insert(texts.end(), {"\xEF\xBB\xBF" + clean, "My particles\n\n" + clean,
                               clean.substr(0, clean.size() - 1), replaced(clean, "\n", "\r\n"),
                               replaced(clean, "\n", "\r"), replaced(clean, "\n", " \n\n# note\n  ")});
  }
  for (const std::string& text : texts)
    EXPECT_THAT(read_all(list(text, "any.txt")), ElementsAre(2, 3, 8, 9)) << text;
}

TEST_F(ListTest, AMissingStackIsTheErrorsFile) {
  using testing::Property;
  EXPECT_THAT([&] { open_reader(list(star_naming("1@gone.mrcs\n"))); },
              testing::Throws<FileError>(testing::AllOf(
                  Property(&FileError::path, "gone.mrcs"),
                  Property(&FileError::code, std::make_error_code(std::errc::no_such_file_or_directory)))));
}

TEST_F(ListTest, OnlyTheErrnoTellsAShortageFromDamage) {
  const std::string name = std::generic_category().message(EMFILE) + ".mrcs";
  save(folder / name, "no image");
  EXPECT_TRUE(
      open_reader(list("#LST\n0\ta.mrcs\n0\t" + name + "\n", "a.lst"), {.skip_bad = true})->unreadable(1));
}

TEST_F(ListTest, FaultsAreNamedWithTheirLines) {
  write_all(folder / "wide.mrcs", {4}, ramp(4));
  const std::string optics = loop_of("optics", {"OpticsGroup", "ImageSize"}, "1 2\n2 4\n");
  const auto with = [](const std::string& label, const std::string& rows) {
    return loop_of("particles", {"ImageName", label}, rows);
  };
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"some words", "is not a STAR file"},
           {star_naming(""), "holds no images"},
           {loop_of("", {"MicrographName"}, "m"), "no table has the column rlnImageName"},
           {"data_\n_rlnImageName\n1@a.mrcs", "line 2: '_rlnImageName' has no value"},
           {star_naming("1@a.mrcs\n5@a.mrcs"), "line 5: a.mrcs has no image 5: it holds 4"},
           {star_naming("0@a.mrcs"), "line 4: '0@a.mrcs' needs a number from 1"},
           {star_naming("a.mrcs"), "line 4: a.mrcs holds 4 images"},
           {star_naming("1@absent.mrcs"), "line 4: cannot find 'absent.mrcs'"},
           {star_naming("1@my stack.mrcs"), "line 4: has 2 values, but its table has 1 columns"},
           {star_naming("'1@a.mrcs"), "line 4: a quote is not closed"},
           {star_naming("1@a.mrcs\n1@wide.mrcs"), "line 5: images differ in shape"},
           {star_naming("1@a.mrcs\n") + star_naming("2@a.mrcs"), "line 6: a second table"},
           {star_naming("1@p.star"), "is a list that includes itself"},
           {star_naming(std::string(detail::TextFile::longest_line + 1, 'x')), "line 4: is longer than"},
           {with("ImageName", "1@a.mrcs 2@a.mrcs"), "line 4: the column rlnImageName stands twice"},
           {with("DefocusU", "1@a.mrcs 1\n2@a.mrcs"), "line 6: has 1 value,"},
           {with("DefocusU", "1@a.mrcs 1,5"), "line 5: rlnDefocusU is '1,5', which is not a number with"},
           {with("DefocusU", "1@a.mrcs nan"), "line 5: rlnDefocusU is 'nan'"},
           {optics + star_naming("1@a.mrcs"), "2 optics groups, but no column rlnOpticsGroup"},
           {optics + with("OpticsGroup", "1@a.mrcs 3"), "line 11: optics group 3 is not in data_optics"},
           {optics + with("OpticsGroup", "1@a.mrcs 1\n1@wide.mrcs 2"),
            "line 12: its optics group has a box of 4"},
           {star_naming("1@a.mrcs\n#REF!"), "line 5: starts with a spreadsheet's error"},
           {star_naming("1@caf\xE9.mrcs"), "encode its accents"},
           {"#LST\n#N/A\ta.mrcs", "line 2: '#N/A' is not an image's number"},
           {"#LST\n-1\ta.mrcs", "line 2: '-1' is not an image's number"},
           {"#LST\n1", "line 2: the image's number is not followed"},
           {"#LST\n4\ta.mrcs", "line 2: a.mrcs has no image 4"},
           {"#LST\n0\ta.mrcs\t{\"score\":", "line 2: the JSON is malformed"},
           {"#LST\n0\ta.mrcs\tx\t{\"score\":1}", "line 2: something stands between"},
           {"#LST\n0\ta.mrcs\t\"{}", "line 2: the quote before the JSON is not closed"},
           {"#LST\n0\ta.mrcs\t{\"a\":" + std::string(1000, '['), "line 2: the JSON is nested more than"},
           {"#LST\n0\ta.mrcs\t{\"x\":{\"__class__\":\"Transform\",\"matrix\":\"[1]\"}}", "12 numbers"},
           {"#LST\n0\ta.mrcs\t{\"ctf\":\"E1\"}", "line 2: the CTF 'E1' has 1 numbers"}}) {
    EXPECT_THAT(open_failure(list(text)),
                testing::AllOf(testing::StartsWith(folder / "p.star"), HasSubstr(cause)));
  }
}

TEST_F(ListTest, LstAddsItsJsonToTheImagesHeaders) {
  Header stored;
  stored.set("kept", std::int64_t{1});
  stored.set("score", 9.0);
  write_all(folder / "e.hdf", two_pixels, ramp(4), stored);
  const auto reader = open_reader(list(
      "#LSX\n#\n# 0\n1\te.hdf\t"
      R"({"score":0.5,"xform.align2d":{"__class__":"Transform","matrix":"[0,1,0,2,-1,0,0,3,0,0,1,0]"},)"
      R"("ctf":{"__class__":"EMAN2Ctf","defocus":1.5,"dfdiff":0.25,"dfang":30,"bfactor":80,"ampcont":10,)"
      R"("voltage":200,"cs":2.7,"apix":2,"dsbg":0.01,"background":[4,5],"snr":[]},"ctf_phase_flipped":true})"
      "\n0\te.hdf\tby eye\n",
      "p.lst"));
  EXPECT_EQ(reader->info().format, "lst");
  const Header header = reader->header(0);
  EXPECT_EQ(header.get<std::int64_t>("kept"), 1);
  EXPECT_EQ(header.get<double>("score"), 0.5);
  EXPECT_EQ(header.get<Transform>("xform.align2d"), to_transform({90, 2, 3}));
  EXPECT_EQ(header.ctf(), (Ctf{16250, 13750, 30, 200, 2.7, 0.1, 0, CtfCorrection::phase_flipped}));
  EXPECT_EQ(reader->header(1).get<std::string>("lst_comment"), "by eye");
}

TEST_F(ListTest, LstMayComeFromASpreadsheet) {
  const auto reader =
      open_reader(list("#LSX\t\t\r\n\t\t\r\n\"1\"\ta.mrcs\t\"{\"\"score\"\":0.5}\"\t\r\n", "p.lst"));
  EXPECT_EQ(reader->header(0).get<double>("score"), 0.5);
}

TEST_F(ListTest, CsvIsNotStarForLinesThatBeginLikeABlock) {
  const detail::PoseTable table(
      list("data_2024\nfile,index,image,alpha,tx,ty\ndata_1/a.mrcs,3,0,10,1,2\n", "p.csv"), std::nullopt);
  EXPECT_THAT(table.files(), ElementsAre(detail::NamedFile{"data_1/a.mrcs"}));
  EXPECT_EQ(table.rows().at(0).assignment.pose, (Pose{10, 1, 2}));
}

TEST_F(ListTest, ListsNestToALimit) {
  std::string inner = "b.mrcs";
  for (std::size_t depth = 1; depth <= detail::limits::list_depth + 1; ++depth) {
    inner = list(fmt::format("#LST\n0\t{0}\n1\t{0}\n", inner), fmt::format("{}.lst", depth));
  }
  EXPECT_THAT(read_all(folder / "16.lst"), ElementsAre(8, 9, 10, 11));
  EXPECT_THAT(open_failure(inner), HasSubstr("more than 16 lists deep"));
  list("#LST\n0\ty.lst", "x.lst");
  EXPECT_THAT(open_failure(list("#LST\n0\tx.lst", "y.lst")), HasSubstr("includes itself"));
}

TEST_F(ListTest, FewOfManyStacksAreOpenWhileThreadsRead) {
  constexpr int stacks = 3 * detail::ListedStacks::most_open;
  const std::string header = bytes_of(folder / "b.mrcs").substr(0, 1024);
  const std::vector<float> pixels = ramp(4 * stacks);
  std::string rows;
  for (int i = 0; i < stacks; ++i) {
    save(folder / fmt::format("{}.mrcs", i),
         header + std::string(reinterpret_cast<const char*>(&pixels[4 * i]), 16));
    rows += fmt::format("1@{0}.mrcs\n2@{0}.mrcs\n", i);
  }
  const auto descriptors = [] { return std::distance(fs::directory_iterator("/proc/self/fd"), {}); };
  const auto before = descriptors();
  const auto reader = open_reader(list(star_naming(rows)));
  std::vector<std::jthread> threads(4);
  for (auto& thread : threads)
    thread = std::jthread([&] { EXPECT_EQ(read_range(*reader, 0, 2 * stacks), pixels); });
  threads.clear();
  EXPECT_LE(descriptors() - before, detail::ListedStacks::most_open);

  // The first two are closed by now.
  read_range(*reader, 0, 2 * stacks);
  EXPECT_THAT(failure_of([&] { open_writer(folder / "0.mrcs"); }), HasSubstr("is an input"));
  fs::remove(folder / "0.mrcs");
  EXPECT_THAT(failure_of([&] { read_range(*reader, 0, 1); }), HasSubstr("/0.mrcs: cannot open"));
  for (const int changed : {1, stacks - 1}) {
    const std::string path = folder / fmt::format("{}.mrcs", changed);
    fs::resize_file(path, 1030);
    EXPECT_THAT(failure_of([&] { read_range(*reader, 2 * changed, 2); }), HasSubstr(path + ": has changed"));
  }
}

TEST_F(ListTest, TablesMayHaveOverAMillionRows) {
  constexpr int rows = (1 << 20) + 1;
  std::string star = star_naming("");
  std::string lst = "#LST\n";
  std::string csv = "image,alpha,tx,ty\n";
  for (int row = 0; row < rows - 1; ++row) {
    star += "1@a.mrcs\n";
    lst += "0\ta.mrcs\n";
    csv += std::to_string(row) + ",0,0,0\n";
  }
  const detail::PoseTable table(list(csv + "1048576,10,1,2\n", "p.csv"), std::nullopt);
  EXPECT_EQ(table.rows().back().assignment.pose, (Pose{10, 1, 2}));
  for (const std::string& text : {star + "2@b.mrcs\n", lst + "1\tb.mrcs\n"}) {
    const auto reader = open_reader(list(text));
    EXPECT_EQ(reader->info().count, rows);
    EXPECT_THAT(read_range(*reader, rows - 2, 2), ElementsAre(0, 1, 10, 11));
    EXPECT_EQ(find_rows(table, *reader, "list").places.at(rows - 1).position, rows - 1);
  }
}

}  // namespace
}  // namespace imgcache::test
