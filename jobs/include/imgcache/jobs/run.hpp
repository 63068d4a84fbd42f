#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <imgcache/cache/reports.hpp>
#include <imgcache/core/communicator.hpp>
#include <imgcache/core/error.hpp>
#include <imgcache/io/file_info.hpp>
#include <imgcache/jobs/box_options.hpp>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

// What all jobs have in common. Each makes its own caches, so any threads may run jobs at once. No output
// takes its name until all are complete, and a job that throws leaves only its checkpoint.
//
// run() throws UsageError, Cancelled, FileError, DeviceError, CacheFull, Error for inputs that do not fit
// each other, and whatever a callback throws. Messages call an option by the command's flag.

namespace imgcache {

/// Options that are missing, or that contradict each other, whatever the files hold.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// RunOptions::stop was requested. Nothing has failed, so this is not an Error.
class Cancelled : public std::exception {
 public:
  const char* what() const noexcept override { return "the job was cancelled"; }
};

/// The images numbered from `first` up to, not including, `last`.
struct ImageRange {
  std::int64_t first = 0;
  std::optional<std::int64_t> last{};
};

/// "10:20", or "10:".
std::string to_string(const ImageRange& range);

/// A line for the user. It may hold names from files, so pass it through printable() for a terminal.
struct JobMessage {
  enum class Kind {
    info,     ///< the devices in use, or a count of results
    note,     ///< what was assumed about an input, or done about an output
    alert,    ///< images without a result, or a wait for another job
    warning,  ///< something that the user should put right
  };
  Kind kind = Kind::info;
  std::string text;
};

/// As the command shows it: with "note: " or "warning: " before those two kinds.
std::string to_string(const JobMessage& message);

struct JobProgress {
  enum class Stage {
    opening_inputs,
    opening_outputs,  ///< from here on there are unfinished files; a job that writes none skips it
    working,
    committing,  ///< the outputs take their names; if stopped now, each is complete or as it was
    done,
  };
  Stage stage = Stage::opening_inputs;
  /// The images that this run has done and has to do, without those that it resumed. `total` is known from
  /// the stage `working` on, in jobs that work on pixels.
  std::int64_t done = 0;
  std::optional<std::int64_t> total{};
  std::string checkpoint{};  ///< the file that `resume` would go on from, once there is one
  /// With RunOptions::each, `done` and `total` are of inputs, whose outputs take their names at any stage.
  bool counts_inputs = false;
};

/// "8 s", "3 min 20 s" or "2 h 5 min", as for the time that is left.
std::string format_duration(double seconds);

/// What became of one input of a job with RunOptions::each, or else of all its inputs.
struct InputResult {
  enum class Status {
    ok,
    skipped,  ///< as its results are current, as another program is writing its file, or in a dry run
    failed,
  };
  std::string input;
  Status status = Status::ok;
  std::vector<std::string> outputs{};  ///< written only if it is ok
  std::int64_t images = 0;
  double seconds = 0;
  std::vector<std::string> warnings{};
  std::string error{};
};

/// One line, as the command's --json prints it.
std::string to_json(const InputResult& result);

/// How to run a job. The fields are the command's common flags.
struct RunOptions {
  /// As for Device::parse(); or several, which share the images: "cuda:0,1" or "cuda:all".
  std::string device = "auto";
  /// Shares the job among ranks, each of which calls run() with the same job. A rank takes one of the GPUs
  /// that `device` names, or of all that it sees. It must outlive the call.
  Communicator* communicator = nullptr;

  /// As in CacheOptions. `gpu_memory` is for each device; `host_memory` and `threads` are for the process.
  std::optional<std::int64_t> gpu_memory{};
  std::int64_t slots = 65536;
  std::string policy{};  ///< a name for make_policy()
  std::optional<std::int64_t> host_memory{};
  std::string spill_dir{};
  int threads = 0;

  ImageRange images{};  ///< of the main input, by their numbers in its files
  OpenOptions open{};
  /// `force` also replaces other producers' files in an output folder or beside an output. The job sets
  /// `producer` to its own name.
  WriteOptions write{};
  bool same_type = false;  ///< gives `write` the pixel type of the main input
  bool resume = false;     ///< align and classify go on from their checkpoint, if there is one
  std::string stats{};     ///< a file for the caches' counters, as JSON
  std::vector<std::string> command_line{};  ///< the words that started the job, for a report to show

  /// Runs the job for each input apart. Its outputs are then templates with {file}, {dir}, {stem}, {group}
  /// and {name}. An input that fails does not stop the others, and run() throws an Error at the end.
  bool each = false;
  /// Skips an input whose results are current for its content, the other inputs and the options.
  bool update = false;
  bool dry_run = false;  ///< only gives `on_input` the inputs that there is work for, with their outputs
  /// Called for each input in turn once its outputs have their names, on the caller's thread of rank 0. It
  /// may throw to stop the job.
  std::function<void(const InputResult&)> on_input{};

  /// Called on the caller's thread of rank 0, at each change and several times a second in between. It may
  /// throw to stop the job, as the check of an Interruption may.
  std::function<void(const JobProgress&)> progress{};
  /// Called on any thread, one call at a time. It must not throw. The summary has the same messages.
  std::function<void(const JobMessage&)> log{};
  /// A request makes run() throw Cancelled, at the next point where it would report progress.
  std::stop_token stop{};

  /// With a box, the main input is a table of picks, and its images are cut from the micrographs.
  BoxOptions boxes{};
};

/// Images that have no result, by their Status.
struct Failures {
  std::int64_t blank = 0;
  std::int64_t not_finite = 0;
  std::int64_t unreadable = 0;

  std::int64_t total() const { return blank + not_finite + unreadable; }
};

/// What run() returns. With a communicator, only that of rank 0 is filled in.
struct JobSummary {
  struct Phase {
    std::string name;  ///< for people, such as "Writing results"
    double seconds = 0;
  };

  std::int64_t images = 0;   ///< that the job worked on, described or selected
  std::int64_t resumed = 0;  ///< of those, how many a checkpoint had results for
  Failures failures;
  Counters counters;  ///< summed over all devices
  double seconds = 0;
  std::vector<Phase> phases;         ///< where those went, in the order in which the phases began
  std::vector<JobMessage> messages;  ///< with RunOptions::each, the first thousand
};

}  // namespace imgcache
