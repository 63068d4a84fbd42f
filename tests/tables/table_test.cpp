#include <cmath>
#include <imgcache/imgcache.hpp>

#include "io/format_test.hpp"

namespace imgcache::test {
namespace {

using testing::DoubleNear;
using testing::Not;
using testing::Pointwise;
using testing::ThrowsMessage;
using Texts = std::vector<std::string>;
using Reals = std::vector<double>;

constexpr Shape box{4, 4};

constexpr const char* particles_star = R"(
# version 30001
data_optics
loop_
_rlnOpticsGroupName
_rlnOpticsGroup
_rlnImagePixelSize
_rlnVoltage
_rlnSphericalAberration
_rlnAmplitudeContrast
_rlnOddZernike
first 1 1.5 200 2.7 0.1 [0.5,1]
second 2 2.5 300 2.7 0.1 [0,0]

data_particles
loop_
_rlnImageName
_rlnOpticsGroup
_rlnDefocusU
_rlnAnglePsi
_rlnOriginXAngst
_rlnOriginYAngst
_rlnClassNumber
_grid
_remark
3@a.mrcs 1 10000.50 -90 3 0 1 007 'two words'
1@a.mrcs 2 11000.00   0 5 2.5 2 010 =1+1
2@b.mrcs 1 12000.00   0 0 0 2 12 "'a'"

data_general
_rlnMade yesterday
)";

auto refuses(const char* words) { return ThrowsMessage<InvalidArgument>(HasSubstr(words)); }

Reals numbers_of(const std::vector<Alignment>& poses) {
  Reals numbers;
  for (const auto& [reference, pose, score, status] : poses)
    numbers.insert(numbers.end(), {static_cast<double>(reference), pose.alpha, pose.tx, pose.ty});
  return numbers;
}

class TableTest : public FormatTest {
 protected:
  /// Every pixel of an image is its number, and b.mrcs goes on from 3.
  void SetUp() override {
    std::filesystem::current_path(folder.path());
    write_numbered("a.mrcs", 0, 3);
    write_numbered("b.mrcs", 3, 2);
    star = read_table(save("particles.star", particles_star));
  }

  void TearDown() override { std::filesystem::current_path(before); }

  static void write_numbered(const std::string& path, int first, int count) {
    std::vector<float> pixels;
    for (int image = first; image < first + count; ++image)
      pixels.insert(pixels.end(), box.size(), static_cast<float>(image));
    Header header;
    header.set_pixel_size(1);
    write_all(path, box, pixels, header);
  }

  std::vector<float> images_of(const Table& table) {
    const Stack images = open_stack(cache, table);
    std::vector<float> numbers;
    for (std::int64_t i = 0; i < images.size(); ++i) numbers.push_back(images.slice(i, i + 1).to_vector()[0]);
    return numbers;
  }

  static Table through(const Table& table, const std::string& path) {
    write_table(table, path);
    return read_table(path);
  }

  std::filesystem::path before = std::filesystem::current_path();
  Cache cache{{.device = Device::cpu()}};
  Table star;
};

TEST_F(TableTest, ColumnsHaveTypesAndKeepTheirSpelling) {
  EXPECT_EQ(star.size(), 3);
  EXPECT_THAT(star["rlnclassnumber"].integers(), ElementsAre(1, 2, 2));
  EXPECT_EQ(star["rlnClassNumber"].type(), Column::Type::integer);
  EXPECT_EQ(star["rlnDefocusU"].type(), Column::Type::real);
  EXPECT_EQ(star["rlnDefocusU"].text(0), "10000.50");
  EXPECT_EQ(star["grid"].type(), Column::Type::text);
  EXPECT_THAT([&] { star["rlnDefocusU"].integers(); }, refuses("not a whole number"));
  EXPECT_THAT([&] { star["remark"].numbers(); }, refuses("'two words', which is not a number"));
  EXPECT_THAT([&] { star["absent"]; }, refuses("particles.star: has no column 'absent'"));
  EXPECT_THAT([&] { star.set("short", Reals{1}); }, refuses("has 3 rows"));
  EXPECT_THAT([&] { std::ignore = star.select({3}); }, refuses("no row 3"));
}

TEST_F(TableTest, StarKeepsAllItsBlocksThroughAFilter) {
  Table chosen = star.filter([](Table::Row row) { return row.number("rlnClassNumber") == 2; });
  chosen.set("weight", Reals{0.25, std::nan("")});
  const Table again = through(chosen, "particles.star");
  EXPECT_THAT(again.blocks(), ElementsAre("optics", "general"));
  EXPECT_THAT(again.block("optics")["rlnOddZernike"].texts(), ElementsAre("[0.5,1]", "[0,0]"));
  EXPECT_THAT(bytes_of("particles.star"),
              HasSubstr("# version 30001\n\ndata_general\n\n_rlnMade yesterday\n"));
  EXPECT_THAT(again["remark"].texts(), ElementsAre("=1+1", "'a'"));
  EXPECT_THAT(again["weight"].numbers(), ElementsAre(0.25, testing::IsNan()));
  EXPECT_THAT(again["rlnImageName"].texts(), ElementsAre("1@a.mrcs", "2@b.mrcs"));
  EXPECT_THAT(images_of(again), ElementsAre(0, 4));
  EXPECT_THAT(images_of(star.filter({true, false, true}).select({1, 0, 1})), ElementsAre(4, 2, 4));
}

TEST_F(TableTest, ItsImagesHaveItsEditedOptics) {
  Table optics = star.block("optics");
  optics.set("rlnVoltage", std::vector{120, 100});
  star.set_block("optics", optics);
  const Header header = open_stack(cache, star).header(1);
  EXPECT_EQ(header.ctf()->voltage, 100);
  EXPECT_EQ(header.ctf()->defocus_u, 11000);
  EXPECT_EQ(header.pixel_size(), 2.5);
  star.set("rlnDefocusU", Texts{"1", "far", "3"});
  EXPECT_THAT([&] { open_stack(cache, star); }, refuses("row 1: rlnDefocusU is 'far'"));
}

TEST_F(TableTest, EveryConversionKeepsImagesPosesOpticsAndText) {
  const Reals poses = {0, 90, 0, -2, 1, 0, 2, 1, 1, 0, 0, 0};
  ASSERT_THAT(numbers_of(star.poses()), Pointwise(DoubleNear(1e-9), poses));
  std::filesystem::create_directory("deep");
  for (const std::string first : {"deep/t.csv", "t.tsv", "t.json", "deep/t.lst"}) {
    for (const std::string second : {"u.star", "u.csv", "u.lst"}) {
      SCOPED_TRACE(first + " " + second);
      const Table table = through(through(star, first), second);
      EXPECT_THAT(images_of(table), ElementsAre(2, 0, 4));
      EXPECT_THAT(numbers_of(table.poses()), Pointwise(DoubleNear(1e-5), poses));
      EXPECT_THAT(table["grid"].texts(), ElementsAre("007", "010", "12"));
      EXPECT_THAT(table["remark"].texts(), ElementsAre("two words", "=1+1", "'a'"));
      const Table back = table.convert(TableFormat::star);
      EXPECT_THAT(back["rlnOriginXAngst"].numbers(), Pointwise(DoubleNear(1e-5), Reals{3, 5, 0}));
      EXPECT_THAT(back.block("optics")["rlnVoltage"].numbers(), ElementsAre(200, 300));
      EXPECT_THAT(back.block("optics")["rlnOddZernike"].texts(), ElementsAre("[0.5,1]", "[0,0]"));
      EXPECT_NEAR(open_stack(cache, back).header(0).ctf()->defocus_u, 10000.5, 1e-4);
    }
  }
  EXPECT_THAT(bytes_of("u.csv"), HasSubstr("\"'=1+1\""));
  EXPECT_THAT(write_table(star, "t.csv"), ElementsAre(HasSubstr("data_general")));
}

TEST_F(TableTest, LstKeepsEveryKindOfAttribute) {
  const Table lst =
      read_table(save("t.lst",
                      "#LST\n1\ta.mrcs\t{\"file\":\"x\",\"n\":\"12\",\"on\":true,\"deep\":{\"a\":[1]}}\n"
                      "0\tb.mrcs\t{\"n\":\"7\",\"real\":2.0,\"on\":\"yes\"}\n"));
  EXPECT_EQ(lst["n"].type(), Column::Type::text);
  write_table(lst.select({1, 0}), "u.lst");
  EXPECT_THAT(bytes_of("u.lst"), HasSubstr("0\tb.mrcs\t{\"n\":\"7\",\"on\":\"yes\",\"real\":2.0}"));
  EXPECT_THAT(bytes_of("u.lst"),
              HasSubstr("1\ta.mrcs\t{\"deep\":{\"a\":[1]},\"file\":\"x\",\"n\":\"12\",\"on\":true}"));
}

TEST_F(TableTest, PosesOfBinnedImagesGiveOriginsInAngstroms) {
  Stack binned(cache, {2, 2}, 3);
  const std::vector<Alignment> poses = {
      {4, {0, 1, -2}, 0.5}, {0, {90, 0, -1}, 0.25}, {.status = Status::blank}};
  EXPECT_THAT([&] { std::ignore = star.with_poses(poses, binned); }, refuses("no pixel size"));
  for (std::int64_t i = 0; i < 3; ++i) {
    Header header;
    header.set_pixel_size(i == 1 ? 5 : 3);
    binned.set_header(i, header);
  }
  const Table posed = star.with_poses(poses, binned);
  EXPECT_THAT(posed.notes(), ElementsAre(HasSubstr("1 of 3 rows have no result")));
  const Table out = through(posed, "out.star");
  EXPECT_THAT(out["rlnOriginXAngst"].numbers(), ElementsAre(3, 5));
  EXPECT_THAT(out["rlnOriginYAngst"].numbers(), ElementsAre(-6, 0));
  EXPECT_THAT(out["rlnAnglePsi"].numbers(), ElementsAre(0, -90));
  EXPECT_THAT(out["rlnClassNumber"].integers(), ElementsAre(5, 1));
  EXPECT_THAT(out["rlnParticleFigureOfMerit"].numbers(), ElementsAre(0.5, 0.25));
  EXPECT_THAT(out.columns(), testing::IsSupersetOf(star.columns()));
  EXPECT_THAT(out["rlnImageName"].texts(), ElementsAre("3@a.mrcs", "1@a.mrcs"));

  const Reals unbinned = {4, 0, 2, -4, 0, 90, 0, -2};
  EXPECT_THAT(numbers_of(star.convert(TableFormat::lst).with_poses(poses, binned).poses()),
              Pointwise(DoubleNear(1e-5), unbinned));
  const std::vector<Alignment> mirrored(3, {0, {.mirror = true}});
  EXPECT_THAT([&] { std::ignore = star.with_poses(mirrored); }, refuses("mirrored"));
}

TEST_F(TableTest, JoinFindsAnImageInAnyFormatAndThroughAList) {
  Table scores = list_images({"particles.star"}).select({2, 0});
  scores.set("ice", std::vector{30, 10});
  scores.set("grid", Texts{"x", "y"});
  const Table joined = join(star, through(scores, "scores.csv"));
  EXPECT_THAT(images_of(joined), ElementsAre(2, 4));
  EXPECT_THAT(joined["ice"].integers(), ElementsAre(10, 30));
  EXPECT_THAT(joined["grid"].texts(), ElementsAre("007", "12"));
  EXPECT_THAT(joined["grid_right"].texts(), ElementsAre("y", "x"));
  EXPECT_THAT(joined.notes(), ElementsAre(HasSubstr("1 of the 3 rows")));
  EXPECT_EQ(join(star, star.select({2, 1, 0})).columns(), star.columns());

  const Table classes = read_table(save("classes.csv", "rlnClassNumber;size\n2,0;0,5\n1;1,5\n"));
  EXPECT_THAT(join(star, classes, {"rlnClassNumber"})["size"].numbers(), ElementsAre(1.5, 0.5, 0.5));
  EXPECT_THAT([&] { join(star, classes); }, refuses("give the columns"));
  write_numbered("a.mrcs", 7, 3);
  EXPECT_THAT([&] { join(star, scores); }, refuses("other images"));
}

TEST_F(TableTest, ConcatenationKeepsFilesAndOpticsApart) {
  std::filesystem::create_directory("other");
  write_numbered("other/a.mrcs", 10, 3);
  std::filesystem::current_path("other");
  Table other = read_table(save("p.star", particles_star)).select({0});
  std::filesystem::current_path("..");
  Table optics = other.block("optics");
  optics.set("rlnVoltage", std::vector{120, 300});
  other.set_block("optics", optics);
  other.set("rlnNormCorrection", Reals{0.5});

  const Table all = through(concatenate({star, other}), "all.star");
  EXPECT_THAT(images_of(all), ElementsAre(2, 0, 4, 12));
  EXPECT_THAT(all["rlnOpticsGroup"].integers(), ElementsAre(1, 2, 1, 3));
  EXPECT_THAT(all["rlnNormCorrection"].numbers(), ElementsAre(1, 1, 1, 0.5));
  EXPECT_THAT(all.block("optics")["rlnVoltage"].numbers(), ElementsAre(200, 300, 120));
  EXPECT_THAT(all.block("optics")["rlnOpticsGroupName"].texts(), ElementsAre("first", "second", "first_3"));
  other.erase("rlnDefocusU");
  EXPECT_THAT([&] { concatenate({star, other}); }, refuses("only some of the tables have rlnDefocusU"));
  EXPECT_THAT([&] { concatenate({star, star.convert(TableFormat::csv)}); }, refuses("another format"));
}

TEST_F(TableTest, ATableIsAppliedOnlyToItsOwnImages) {
  const std::vector<Alignment> poses = {{0, {10}, 0.5}, {.status = Status::blank}};
  const Table table = through(list_images({"b.mrcs"}).with_poses(poses), "poses.csv").select({1, 0});
  EXPECT_THAT(
      bytes_of("poses.csv"),
      testing::StartsWith("image,reference,alpha,tx,ty,mirror,score,status,file,index,tiff_rows,checksum\n"));
  const MatchedRows matched = match_rows(table, {.paths = {"a.mrcs", "b.mrcs"}});
  EXPECT_THAT(matched.positions, ElementsAre(4, 3));
  EXPECT_EQ(matched.poses[0].status, Status::blank);
  EXPECT_EQ(matched.poses[1].pose.alpha, 10);
  EXPECT_THAT(match_rows(table.select({0}), {.table = star}).positions, ElementsAre(2));

  write_numbered("denoised.mrcs", 20, 2);
  EXPECT_THAT([&] { match_rows(table, {.paths = {"denoised.mrcs"}}); }, refuses("by_position"));
  EXPECT_THAT(match_rows(table, {.paths = {"denoised.mrcs"}}, true).positions, ElementsAre(1, 0));
  EXPECT_THAT([&] { match_rows(table, {.paths = {"a.mrcs"}}, true); }, refuses("a stack of 2 images"));
}

TEST_F(TableTest, AnyTableIsReadAndWritten) {
  const Table picks =
      read_table(save("picks.star", "data_\nloop_\n_rlnCoordinateX\n_rlnCoordinateY\n1.5 2\n3 4\n"));
  EXPECT_THAT(through(through(picks, "picks.csv"), "again.star")["rlnCoordinateX"].numbers(),
              ElementsAre(1.5, 3));
  EXPECT_THAT([&] { write_table(picks, "picks.lst"); }, refuses("which file"));
  EXPECT_THAT(failure_of([&] { write_table(picks, "picks.xlsx"); }), HasSubstr("not written as .xlsx"));
  EXPECT_THAT(failure_of([] { read_table(save("bare.csv", "1,2\n3,4\n")); }),
              HasSubstr("bare.csv: line 1: has numbers"));
  EXPECT_THAT(failure_of([] { read_table(save("wide.csv", std::string("\xFF\xFEx\0\n\0", 6))); }),
              HasSubstr("wide.csv: is not a text file in UTF-8"));
  EXPECT_THAT(files(), Not(Contains("picks.lst")));
}

}  // namespace
}  // namespace imgcache::test
