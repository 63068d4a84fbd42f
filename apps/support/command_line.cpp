#include "support/command_line.hpp"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <imgcache/core/error.hpp>
#include <imgcache/core/printable.hpp>
#include <list>

#include "support/common_flags.hpp"
#include "support/completion.hpp"
#include "support/interrupt.hpp"
#include "support/messages.hpp"
#include "support/mpi_ranks.hpp"

namespace imgcache::app {
namespace {

/// Declares one subcommand, and takes its values.
class Subcommand {
 public:
  Subcommand(CLI::App& parent, const Command& command, CommonOptions& options)
      : command_(command), parser_(*parent.add_subcommand(command.name, command.summary)) {
    parser_.footer(fmt::format("Example:\n  imgcache {} {}", command.name, command.example));
    parser_.allow_extras(std::ranges::any_of(command.flags, &Flag::several));
    declare(parser_.option_defaults()->get_group(), command.flags);
    if (command.traits.takes_picks) declare("Boxes at picks", box_flags(options.run.boxes, command));
    declare("Files", file_flags(options.run, command.traits));
    declare("Resources", resource_flags(options, command.traits));
    declare("Common options", common_flags(options, command.traits));
  }
  Subcommand(const Subcommand&) = delete;
  Subcommand& operator=(const Subcommand&) = delete;

  const Command& command() const { return command_; }
  const std::vector<Flag>& flags() const { return flags_; }
  bool chosen() const { return parser_.parsed(); }

  /// An argument that takes several words leaves one for each that follows it.
  void set_positionals() {
    bool flags_ended = false;
    for (const std::string& word : parser_.remaining()) {
      if (!flags_ended && word == "--") {
        flags_ended = true;
      } else if (!flags_ended && word.starts_with('-')) {
        throw CLI::ExtrasError({word});
      } else {
        words_.push_back(word);
      }
    }
    const std::int64_t spare =
        std::ssize(words_) - std::ranges::count_if(command_.flags, &Flag::is_positional);
    auto word = words_.begin();
    for (const Flag& flag : command_.flags) {
      if (!flag.is_positional()) continue;
      for (std::int64_t taken = 0; word != words_.end() && (taken == 0 || (flag.several && taken <= spare));
           ++taken)
        set(flag, *word++);
    }
  }

 private:
  void declare(const std::string& group, std::vector<Flag> flags) {
    for (Flag& flag : flags) {
      if (std::ranges::count(command_.unlisted, flag.names) > 0) flag.hidden = true;
      declare(flag)->trigger_on_parse(flag.in_order)->group(flag.hidden ? "" : group);
      flags_.push_back(std::move(flag));
    }
  }

  CLI::Option* declare(const Flag& flag) {
    if (flag.value.empty())
      return parser_.add_flag_callback(
          flag.names, [flag] { set(flag, ""); }, flag.help);
    const auto take = [this, flag](const std::string& text) {
      if (flag.is_positional()) return words_.push_back(text);
      set(flag, text);
    };
    return parser_.add_option_function<std::string>(flag.names, take, flag.help)
        ->type_name(flag.value)
        ->required(flag.required);
  }

  static void set(const Flag& flag, const std::string& text) {
    try {
      flag.set(text);
    } catch (const InvalidArgument& error) {
      throw CLI::ValidationError(flag.names, error.what());
    }
  }

  const Command& command_;
  CLI::App& parser_;
  std::vector<Flag> flags_;
  std::vector<std::string> words_;
};

std::string completion_for(const std::list<Subcommand>& subcommands) {
  std::vector<SubcommandFlags> all = {{"completion", {}}};
  for (const Subcommand& each : subcommands) all.push_back({each.command().name, each.flags()});
  return bash_completion(all);
}

void run_command(const Command& command, CommonOptions options) {
  if (options.quiet) silence_information();
  ProgressLine line;
  options.run.log = show_message;
  options.run.progress = [&line](const JobProgress& progress) {
    follow_job(progress);
    line.show(progress);
  };
  options.run.on_input = [&options](const InputResult& result) {
    if (options.json) return print(to_json(result) + '\n');
    std::string text = result.input + " ->";
    for (const std::string& output : result.outputs) text += ' ' + output;
    if (options.run.dry_run && result.error.empty()) return print(printable(text) + '\n');
    if (options.run.each && result.status == InputResult::Status::ok)
      show_message({JobMessage::Kind::info, text});
  };
  if (!options.mpi) return command.action(options.run);
  run_on_ranks([&](Communicator& ranks) {
    options.run.communicator = &ranks;
    command.action(options.run);
  });
}

}  // namespace

void run_command_line(int argc, const char* const* argv, const std::vector<Command>& commands) {
  CLI::App parser("Correlates, aligns and classifies cryo-EM images, on a GPU or the CPU.", "imgcache");
  parser.set_version_flag("--version", "imgcache " IMGCACHE_VERSION "\n" IMGCACHE_FEATURES,
                          "Print the version and the features of this build");
  parser.require_subcommand(0, 1);
  parser.footer("Example:\n  imgcache align particles.hdf classes.mrcs -o poses.csv");

  CommonOptions options;
  options.run.command_line = {"imgcache"};
  options.run.command_line.insert(options.run.command_line.end(), argv + std::min(argc, 1), argv + argc);
  std::list<Subcommand> subcommands;
  for (const Command& command : commands) subcommands.emplace_back(parser, command, options);
  CLI::App& completion = *parser.add_subcommand("completion", "Print a script for bash's completion");
  completion.footer("Example:\n  imgcache completion > ~/.local/share/bash-completion/completions/imgcache");

  auto chosen = subcommands.end();
  try {
    parser.parse(argc, argv);
    if (completion.parsed()) return print(completion_for(subcommands));
    chosen = std::ranges::find_if(subcommands, &Subcommand::chosen);
    if (chosen == subcommands.end()) throw UsageError("a subcommand is required (see 'imgcache --help')");
    chosen->set_positionals();
  } catch (const CLI::Success& request) {
    parser.exit(request);
    return;
  } catch (const CLI::ParseError& error) {
    const auto named = parser.get_subcommands();
    if (named.empty() && argc > 1 && argv[1][0] != '-')
      throw UsageError(fmt::format("'{}' is not a subcommand (see 'imgcache --help')", argv[1]));
    throw UsageError(fmt::format("{} (see 'imgcache {}--help')", error.what(),
                                 named.empty() ? "" : named.front()->get_name() + " "));
  }

  run_command(chosen->command(), std::move(options));
}

}  // namespace imgcache::app
