// Jobs as a C++ program sees them. tests/cli covers their formats and options through the command.

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <algorithm>
#include <fstream>
#include <future>
#include <imgcache/jobs.hpp>
#include <set>
#include <sstream>
#include <thread>

#include "support/files.hpp"

namespace imgcache {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Stage = JobProgress::Stage;
using Names = std::set<std::string>;

constexpr std::int64_t particle_count = 300;  // three of align's batches on one thread
constexpr SimulationOptions simulation{.box = 24, .views = 3, .snr = 4};

class JobsTest : public testing::Test {
 protected:
  JobsTest() {
    run(SimulateJob{.folder = inputs_.path(), .count = particle_count, .options = simulation}, options_);
  }

  AlignJob align_to(const std::string& name) const {
    return {.particles = {particles_}, .references = references_, .poses = out_ / name};
  }

  ClassifyJob classify_to(const std::string& name) const {
    return {.particles = {particles_}, .classes = 2, .folder = out_ / name, .options = {.iterations = 3}};
  }

  std::string bytes_of(const std::string& name) const {
    std::ostringstream bytes;
    bytes << std::ifstream(out_ / name).rdbuf();
    EXPECT_FALSE(bytes.str().empty()) << name;
    return bytes.str();
  }

  Names outputs() const {
    Names names;
    for (const auto& entry : std::filesystem::directory_iterator(out_.path()))
      names.insert(entry.path().filename());
    return names;
  }

  /// The exit status of `imgcache align` on the inputs.
  int align_command(const std::string& name, const std::string& flags) const {
    const std::string line = "'" IMGCACHE_COMMAND "' align '" + particles_ + "' '" + references_ + "' -o '" +
                             out_ / name + "' -q --device cpu --threads 1 " + flags;
    const int status = std::system(line.c_str());
    return WEXITSTATUS(status);
  }

  /// Options that cancel a job once it has saved some progress.
  RunOptions cancelling() const {
    RunOptions options = options_;
    std::stop_source source;
    options.stop = source.get_token();
    options.progress = [source](const JobProgress& progress) {
      if (!progress.checkpoint.empty()) source.request_stop();
    };
    return options;
  }

  test::TemporaryFolder inputs_;
  test::TemporaryFolder out_;
  const std::string particles_ = inputs_ / "particles.mrcs";
  const std::string references_ = inputs_ / "references.mrcs";
  RunOptions options_{.device = "cpu", .threads = 1};
};

TEST_F(JobsTest, AlignFindsTheTruePosesAndPrintsNothing) {
  std::vector<std::string> logged;
  options_.log = [&](const JobMessage& message) { logged.push_back(to_string(message)); };
  options_.images = {0, 40};
  testing::internal::CaptureStderr();
  const JobSummary summary = run(align_to("poses.csv"), options_);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");

  std::string text = bytes_of("poses.csv");
  std::ranges::replace(text, ',', ' ');
  std::istringstream rows(text);
  const Simulation truths(simulation);
  int right = 0;
  for (std::string rest; std::getline(rows, rest);) {
    std::int64_t image = 0;
    std::int64_t reference = 0;
    Pose pose;
    if (rows >> image >> reference >> pose.alpha >> pose.tx >> pose.ty >> pose.mirror)
      right += static_cast<int>(truths.truth(image).matches(reference, pose));
  }
  EXPECT_GE(right, 38);
  EXPECT_EQ(summary.images, 40);
  EXPECT_EQ(summary.failures.total(), 0);
  EXPECT_GE(summary.counters.bytes_read, 40 * 24 * 24 * 4);
  EXPECT_EQ(summary.phases.back().name, "Writing results");
  EXPECT_THAT(logged, ElementsAre(HasSubstr("device: cpu")));
  EXPECT_EQ(summary.messages.size(), logged.size());
  EXPECT_EQ(outputs(), Names{"poses.csv"});
}

TEST_F(JobsTest, ProgressGoesThroughItsStagesOnTheCallersThread) {
  std::vector<Stage> stages;
  std::vector<std::int64_t> counts;
  options_.device = "cpu,cpu";
  options_.progress = [&, caller = std::this_thread::get_id()](const JobProgress& progress) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    EXPECT_EQ(progress.total,
              progress.stage >= Stage::working ? std::optional(particle_count) : std::nullopt);
    if (stages.empty() || stages.back() != progress.stage) stages.push_back(progress.stage);
    if (counts.empty() || counts.back() != progress.done) counts.push_back(progress.done);
  };
  run(FootprintJob{{particles_}, out_ / "footprints.mrcs"}, options_);
  EXPECT_THAT(stages, ElementsAre(Stage::opening_inputs, Stage::opening_outputs, Stage::working,
                                  Stage::committing, Stage::done));
  EXPECT_THAT(counts, ElementsAre(0, particle_count / 2, particle_count));
}

TEST_F(JobsTest, ACancelledAlignmentResumesToTheSameBytes) {
  run(align_to("whole.csv"), options_);
  EXPECT_THROW(run(align_to("poses.csv"), cancelling()), Cancelled);
  EXPECT_EQ(outputs(), (Names{"whole.csv", "poses.csv.checkpoint"}));

  options_.resume = true;
  AlignJob other = align_to("poses.csv");
  other.options.max_shift = 2;
  EXPECT_THAT([&] { run(other, options_); }, testing::ThrowsMessage<FileError>(HasSubstr("--max-shift 2")));
  const JobSummary summary = run(align_to("poses.csv"), options_);
  EXPECT_EQ(summary.resumed, 128);
  EXPECT_EQ(summary.images, particle_count);
  EXPECT_EQ(bytes_of("poses.csv"), bytes_of("whole.csv"));
  EXPECT_EQ(outputs(), (Names{"whole.csv", "poses.csv"}));
}

TEST_F(JobsTest, ACancelledClassificationResumesOnTwoDevicesToTheSameBytes) {
  RunOptions stopping = cancelling();
  stopping.images = options_.images = {0, 60};
  run(classify_to("whole"), options_);
  EXPECT_THROW(run(classify_to("classes"), stopping), Cancelled);
  options_.resume = true;
  options_.device = "cpu,cpu";
  EXPECT_THAT(run(classify_to("classes"), options_).messages,
              testing::Contains(testing::Field(&JobMessage::text, HasSubstr("resuming at iteration"))));
  for (const std::string name : {"/classes.mrcs", "/classes.csv", "/poses.csv", "/selected.csv"})
    EXPECT_EQ(bytes_of("classes" + name), bytes_of("whole" + name)) << name;
}

TEST_F(JobsTest, AClassificationNeedsARoundAndAPositiveDetail) {
  ClassifyJob job = classify_to("classes");
  job.options.rounds = 0;
  EXPECT_THROW(run(job, options_), UsageError);
  job.options = {.detail = 0};
  EXPECT_THROW(run(job, options_), UsageError);
}

TEST_F(JobsTest, ACallbackThatThrowsEndsAllDevicesAndLeavesNothing) {
  options_.device = "cpu,cpu,cpu";
  options_.progress = [](const JobProgress& progress) {
    if (progress.done > 0) throw std::logic_error("enough");
  };
  EXPECT_THROW(run(CcfJob{.images = {particles_}, .maps = out_ / "maps.mrcs"}, options_), std::logic_error);
  EXPECT_EQ(outputs(), Names());
}

TEST_F(JobsTest, TheCommandAndAProgramResumeEachOther) {
  const std::string flags = "--diameter 300.0A --max-shift 03 --method exhaustive";
  const auto job = [&](const std::string& name) {
    AlignJob same = align_to(name);
    same.options.max_shift = 3;
    same.diameter_angstroms = 300;
    return same;
  };
  ASSERT_EQ(align_command("a.csv", flags + " --stats /dev/full 2>/dev/null"), 1);
  EXPECT_THROW(run(job("b.csv"), cancelling()), Cancelled);
  options_.resume = true;
  EXPECT_EQ(run(job("a.csv"), options_).resumed, particle_count);
  ASSERT_EQ(align_command("b.csv", flags + " --resume"), 0);
  EXPECT_EQ(bytes_of("a.csv"), bytes_of("b.csv"));
}

TEST_F(JobsTest, AMapOnTwoDevicesKeepsTheOrder) {
  options_.device = "cpu,cpu";
  options_.images = {7, 100};
  const auto corners = [](Context& context, const Stack& batch) {
    return clip(context, batch, {2, 2}, {0, 0});
  };
  const JobSummary summary = run(MapJob{{particles_}, out_ / "corners.mrcs", corners}, options_);
  EXPECT_EQ(summary.messages.size(), 2);

  Cache cache({.device = Device::cpu()});
  const std::vector<float> all = open_stack(cache, particles_).to_vector();
  std::vector<float> expected;
  for (int image = 7; image < 100; ++image) {
    for (const int pixel : {0, 1, 24, 25}) expected.push_back(all[image * 24 * 24 + pixel]);
  }
  EXPECT_EQ(open_stack(cache, out_ / "corners.mrcs").to_vector(), expected);
}

TEST_F(JobsTest, TwoJobsAtOnceAndTwoDevicesGiveTheSameBytes) {
  options_.images = {0, 41};
  RunOptions shared = options_;
  shared.device = "cpu,cpu";
  const auto align_and_average = [&](const std::string& name, const RunOptions& options) {
    AlignJob job = align_to(name + ".csv");
    job.averages = out_ / (name + ".mrcs");
    run(job, options);
  };
  auto first = std::async(std::launch::async, align_and_average, "one", options_);
  align_and_average("two", shared);
  first.get();
  EXPECT_EQ(bytes_of("one.csv"), bytes_of("two.csv"));
  EXPECT_EQ(bytes_of("one.mrcs"), bytes_of("two.mrcs"));
}

TEST_F(JobsTest, TheSummaryAndTheReportCountFailures) {
  Cache cache({.device = Device::cpu()});
  write_stack(Stack(cache, {24, 24}, 2), inputs_ / "blank.mrcs");
  AlignJob job = align_to("poses.csv");
  job.particles = {references_, inputs_ / "blank.mrcs"};
  job.report = out_ / "report.html";
  options_.command_line = {"mine", "a <b>"};
  const JobSummary summary = run(job, options_);
  EXPECT_EQ(summary.failures.blank, 2);
  EXPECT_EQ(summary.messages.back().kind, JobMessage::Kind::alert);
  const std::string page = bytes_of("report.html");
  EXPECT_THAT(page, HasSubstr("No result for 2 of 5 images: 2 blank"));
  EXPECT_THAT(page, HasSubstr("<pre>mine &#39;a &#60;b&#62;&#39;</pre>"));
  EXPECT_THAT(page, HasSubstr("data:image/png;base64,iVBORw0KGgo"));
}

TEST_F(JobsTest, InfoListsDatasets) {
  run(ConvertJob{{references_}, out_ / "a.h5:/views"}, options_);
  const InfoSummary found = run(InfoJob{{out_ / "a.h5"}}, options_);
  EXPECT_EQ(found.info.value().count, 3);
  ASSERT_EQ(found.datasets.size(), 1);
  EXPECT_EQ(to_string(found.datasets[0]), "/views  (3, 24, 24) float32");
}

TEST_F(JobsTest, WrongOptionsAndBadFilesHaveTheirOwnTypes) {
  AlignJob several = align_to("poses.star");
  several.top = 2;
  EXPECT_THROW(run(several, options_), UsageError);
  EXPECT_THROW(run(AlignJob(), options_), UsageError);
  EXPECT_THROW(run(InfoJob(), options_), UsageError);
  EXPECT_THROW(run(FootprintJob{.images = {particles_}}, options_), UsageError);
  EXPECT_THROW(run(CcfJob{.images = {particles_}}, options_), UsageError);
  EXPECT_THROW(run(MapJob{{particles_}, out_ / "a.mrcs"}, options_), UsageError);
  EXPECT_THROW(run(align_to("poses.csv"), {.device = "tpu"}), UsageError);
  EXPECT_THROW(run(align_to("poses.csv"), {.device = "cpu", .images = {5, 5}}), UsageError);
  EXPECT_THROW(run(SimulateJob{.folder = out_ / "new", .options = {.views = 0}}, options_), InvalidArgument);
  EXPECT_THAT(
      [&] {
        run(FootprintJob{{inputs_ / "absent.mrcs"}, out_ / "a.mrcs"}, options_);
      },
      testing::ThrowsMessage<FileError>(HasSubstr("absent.mrcs")));
  EXPECT_EQ(outputs(), Names());
}

}  // namespace
}  // namespace imgcache
