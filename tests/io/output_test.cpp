#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <future>

#include "io/file/descriptor.hpp"
#include "io/file/output_file.hpp"
#include "io/format_test.hpp"

namespace imgcache::test {
namespace {

namespace fs = std::filesystem;
using detail::Descriptor;
using detail::OutputFile;

/// Makes writes past a size fail, as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &original_);
    const rlimit limit = {bytes, original_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &original_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit original_{};
};

class EveryFormat : public FormatTest, public testing::WithParamInterface<std::string> {
 protected:
  std::string name = "out." + GetParam();
  std::string path = folder / name;
};
INSTANTIATE_TEST_SUITE_P(, EveryFormat, testing::Values("hdf", "h5", "MRCS"),
                         [](const auto& test) { return test.param; });

TEST_P(EveryFormat, KeepsCountShapePixelsAndPixelSize) {
  Header header;
  header.set_pixel_size(1.06);
  for (const Shape shape : {Shape{1}, Shape{7}, Shape{1, 7}, Shape{8, 5}, Shape{4, 3, 2}}) {
    for (const int count : {1, 11}) {
      const auto pixels = ramp(count * shape.size());
      const auto writer = open_writer(path);
      writer->append(shape, pixels.data(), std::vector{header});
      writer->append(shape, pixels.data() + shape.size(), std::vector<Header>(count - 1));
      writer->commit();
      EXPECT_EQ(extent_of(path), std::to_string(count) + " of " + to_string(shape));
      EXPECT_EQ(read_all(path), pixels);
      EXPECT_FLOAT_EQ(imgcache::info(path).pixel_size.value_or(0), 1.06F);
      EXPECT_EQ(open_reader(path)->header(0).pixel_size(), imgcache::info(path).pixel_size);
    }
  }
}

TEST_P(EveryFormat, IsKnownByContent) {
  write_all(path, {4, 3}, ramp(24));
  for (const char* other : {"a.h5", "a.hdf", "a.mrc", "a.h5:b"}) {
    EXPECT_EQ(imgcache::info(save(folder / other, bytes_of(path))).format, imgcache::info(path).format);
  }
}

TEST_P(EveryFormat, ThreadsReadAtOnce) {
  const auto pixels = ramp(400 * 35);
  write_all(path, {7, 5}, pixels);
  const auto reader = open_reader(path);
  for (int pass = 0; pass < 2; ++pass) {
    std::vector<float> found(pixels.size());
    std::vector<std::future<void>> threads;
    for (int first = 0; first < 400; first += 50) {
      threads.push_back(
          std::async(std::launch::async, [&, first] { reader->read(first, 50, &found[first * 35]); }));
    }
    for (auto& thread : threads) thread.get();
    EXPECT_EQ(found, pixels);
  }
  EXPECT_THROW(read_range(*reader, 399, 2), FileError);
  EXPECT_THROW(reader->header(-1), FileError);
}

TEST_P(EveryFormat, ATruncatedFileFailsAtOpenAndQuietly) {
  write_all(path, {16, 16}, ramp(2560));
  const std::string whole = bytes_of(path);
  testing::internal::CaptureStderr();
  for (const std::size_t size : {whole.size() - 1, whole.size() / 2, std::size_t{600}}) {
    EXPECT_THAT(open_failure(save(path, whole.substr(0, size))),
                testing::StartsWith(path + ": is truncated"));
  }
  EXPECT_THAT(open_failure(save(path, whole.substr(0, 10))), testing::StartsWith(path + ": "));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST_P(EveryFormat, AnUnfinishedWriterLeavesTheEarlierFile) {
  save(path, "earlier");
  const std::vector<Header> one(1);
  open_writer(path)->append({2, 2}, ramp(4).data(), one);
  EXPECT_THAT(failure_of([&] { open_writer(path)->commit(); }), HasSubstr("no images"));
  const auto writer = open_writer(path);
  writer->append({2, 2}, ramp(4).data(), one);
  EXPECT_THAT(failure_of([&] { writer->append({4}, ramp(4).data(), one); }),
              HasSubstr("images of 4 to images of 2x2"));
  EXPECT_THROW(writer->commit(), FileError);
  EXPECT_EQ(bytes_of(path), "earlier");
  EXPECT_THAT(files(), ElementsAre(name));
}

TEST_P(EveryFormat, AFullDiskLeavesTheEarlierFile) {
  const auto pixels = ramp(600 * 64);
  write_all(path, {8, 8}, pixels);
  const std::string earlier = bytes_of(path);
  for (const std::size_t room :
       {std::size_t{100}, earlier.size() / 10, earlier.size() / 2, earlier.size() - 1}) {
    const std::string failure = failure_of([&] {
      const FileSizeLimit limit(room);
      write_all(path, {8, 8}, pixels);
    });
    EXPECT_THAT(failure, testing::StartsWith(path + ": cannot write"));
    EXPECT_TRUE(bytes_of(path) == earlier);
    EXPECT_THAT(files(), ElementsAre(name));
  }
}

TEST_P(EveryFormat, AnOpenInputIsRefusedUnderAnyName) {
  write_all(path, {2, 2}, ramp(4));
  fs::create_symlink(name, folder / "soft.mrc");
  fs::create_hard_link(path, folder / "hard.h5");
  const auto opened_before = open_writer(path);
  opened_before->append({1}, ramp(1).data(), std::vector<Header>(1));
  auto reader = open_reader(path);
  open_reader(path);  // closing a second reader must not lift the first one's claim
  for (const std::string& alias : {path, folder / "soft.mrc", folder / "hard.h5"}) {
    EXPECT_THAT(failure_of([&] { open_writer(alias); }), HasSubstr("is an input"));
    EXPECT_THROW(OutputFile{alias}, FileError);
  }
  EXPECT_THAT(failure_of([&] { opened_before->commit(); }), HasSubstr("is an input"));
  reader.reset();
  write_all(path, {3}, ramp(3));
  EXPECT_EQ(read_all(path), ramp(3));
}

TEST_P(EveryFormat, AnImpossibleTargetFailsAtOpen) {
  EXPECT_THAT(failure_of([&] { open_writer(folder / ("absent/" + name)); }), HasSubstr("No such file"));
  EXPECT_THAT(failure_of([&] { open_writer(folder / (std::string(300, 'a') + name)); }),
              HasSubstr("too long"));
  fs::create_directory(path);
  EXPECT_EQ(failure_of([&] { open_writer(path); }), path + ": is a directory");
  fs::remove(path);
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  EXPECT_EQ(failure_of([&] { open_writer(path); }), path + ": is not a regular file");
}

class Files : public FormatTest {
 protected:
  static void write_text(const std::string& target, const std::string& text) {
    OutputFile file(target);
    file.append(text);
    file.commit();
  }

  std::string path = folder / "out.csv";
};

TEST_F(Files, SayWhyTheyCannotBeRead) {
  EXPECT_EQ(open_failure(path), path + ": cannot open: No such file or directory");
  EXPECT_EQ(open_failure(folder / "a.h5:/b"), folder / "a.h5: cannot open: No such file or directory");
  EXPECT_EQ(open_failure(folder / "."), folder / ".: is a directory");
  EXPECT_EQ(open_failure(save(path, "")), path + ": is empty");
  for (const char filler : {'x', '\0'}) {
    EXPECT_EQ(open_failure(save(path, std::string(5000, filler))),
              path + ": is not an MRC, HDF5, SPIDER, TIFF, STAR, .cs or LST file");
  }
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_EQ(open_failure(folder / "pipe"), folder / "pipe: is not a regular file");
}

TEST_F(Files, AnUnknownExtensionListsTheKnownOnes) {
  EXPECT_THAT(failure_of([&] { open_writer(folder / "a.jpeg"); }), HasSubstr(".mrcs"));
}

TEST_F(Files, OutputAppearsAtCommitWithTheUsualPermissions) {
  const mode_t original = umask(027);
  OutputFile file(path);
  umask(original);
  const std::string long_text(100000, 'x');
  for (const std::string& text : {std::string("a"), long_text, std::string("b")}) file.append(text);
  EXPECT_FALSE(fs::exists(path));
  file.commit();
  EXPECT_TRUE(bytes_of(path) == "a" + long_text + "b");
  EXPECT_EQ(fs::status(path).permissions(), fs::perms{0640});
  EXPECT_THAT(files(), ElementsAre("out.csv"));
}

TEST_F(Files, AReplacementIsNeverOpenToMoreThanTheEarlierFile) {
  fs::permissions(save(path, "earlier"), fs::perms{0640});
  OutputFile file(path);
  struct stat status {};
  ASSERT_EQ(fstat(file.descriptor().get(), &status), 0);
  EXPECT_EQ(status.st_mode & ACCESSPERMS, 0640U);
  fs::permissions(path, fs::perms{0600});
  file.commit();
  EXPECT_EQ(fs::status(path).permissions(), fs::perms{0600});
}

TEST_F(Files, ADatasetIsReplacedOnlyByItsProducerOrByForce) {
  const auto write = [&](const std::string& dataset, const WriteOptions& options) {
    const auto writer = open_writer(folder / ("a.h5" + dataset), options);
    writer->append({2, 2}, ramp(4).data(), std::vector<Header>(1));
    writer->commit();
  };
  write(":/other", {});
  for (const char* dataset : {"", ":/named"}) {
    write(dataset, {.producer = "a program, with any name"});
    write(dataset, {.producer = "a program, with any name"});
    EXPECT_THAT(failure_of([&] { write(dataset, {}); }), HasSubstr("the option force"));
    write(dataset, {.force = true});
    write(dataset, {});
  }
  EXPECT_EQ(read_all(folder / "a.h5:/other"), ramp(4));
}

TEST_F(Files, UnfinishedOutputHasNoNameToSurviveAKill) {
  if (!Descriptor(open(folder.path().c_str(), O_TMPFILE | O_RDWR, 0600)))
    GTEST_SKIP() << "no unnamed files here";
  const OutputFile file(path);
  EXPECT_THAT(files(), IsEmpty());
}

TEST_F(Files, ALinkIsWrittenThrough) {
  fs::create_symlink("real.csv", path);
  for (const char* text : {"new", "replaced"}) {
    write_text(path, text);
    EXPECT_TRUE(fs::is_symlink(path));
    EXPECT_EQ(bytes_of(folder / "real.csv"), text);
  }
  fs::create_symlink("loop", folder / "loop");
  EXPECT_THROW(OutputFile{folder / "loop"}, FileError);
}

TEST_F(Files, AReadOnlyTargetFailsAtOpen) {
  fs::permissions(save(path, "earlier"), fs::perms::owner_read);
  if (access(path.c_str(), W_OK) == 0) GTEST_SKIP() << "this user may write any file";
  EXPECT_THAT(failure_of([&] { OutputFile{path}; }), HasSubstr("Permission denied"));
}

TEST_F(Files, APipeIsWrittenDirectly) {
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  const Descriptor reading_end(open(path.c_str(), O_RDONLY | O_NONBLOCK));
  write_text(path, "text");
  std::string received(4, '\0');
  EXPECT_EQ(read(reading_end.get(), received.data(), received.size()), 4);
  EXPECT_EQ(received, "text");
  EXPECT_TRUE(fs::is_fifo(path));
}

TEST_F(Files, ARedirectedDescriptorIsContinued) {
  const Descriptor redirected(open(save(path, "one ").c_str(), O_WRONLY | O_APPEND));
  write_text("/dev/fd/" + std::to_string(redirected.get()), "two");
  EXPECT_EQ(bytes_of(path), "one two");
}

}  // namespace
}  // namespace imgcache::test
