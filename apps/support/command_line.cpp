#include "support/command_line.hpp"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <imgcache/core/error.hpp>
#include <list>

#include "crew/launch.hpp"
#include "support/common_options.hpp"
#include "support/file_flags.hpp"

namespace imgcache::app {
namespace {

bool is_positional(const Flag& flag) { return !flag.names.starts_with('-'); }

/// Declares one subcommand, and takes its values.
class Subcommand {
 public:
  Subcommand(CLI::App& parent, const Command& command, CommonOptions& options)
      : command_(command), options_(options), parser_(*parent.add_subcommand(command.name, command.summary)) {
    parser_.footer(fmt::format("Example:\n  imgcache {} {}", command.name, command.example));
    parser_.allow_extras(std::ranges::any_of(command.flags, &Flag::several));
    for (const Flag& flag : command.flags) declare(flag);
    if (command.traits.reads) declare("Files", reading_flags(options.open));
    if (command.traits.writes) declare("Files", writing_flags(options.write));
    declare("Common options", common_flags(options, command.traits));
  }
  Subcommand(const Subcommand&) = delete;
  Subcommand& operator=(const Subcommand&) = delete;

  const Command& command() const { return command_; }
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
    const std::int64_t spare = std::ssize(words_) - std::ranges::count_if(command_.flags, is_positional);
    auto word = words_.begin();
    for (const Flag& flag : command_.flags) {
      if (!is_positional(flag)) continue;
      for (std::int64_t taken = 0; word != words_.end() && (taken == 0 || (flag.several && taken <= spare));
           ++taken)
        set(flag, *word++);
    }
  }

 private:
  void declare(const char* group, const std::vector<Flag>& flags) {
    for (const Flag& flag : flags) declare(flag)->group(group);
  }

  CLI::Option* declare(const Flag& flag) {
    if (flag.value.empty())
      return parser_.add_flag_callback(
          flag.names, [this, flag] { set(flag, ""); }, flag.help);
    const auto take = [this, flag](const std::string& text) {
      if (is_positional(flag)) return words_.push_back(text);
      set(flag, text);
    };
    return parser_.add_option_function<std::string>(flag.names, take, flag.help)
        ->type_name(flag.value)
        ->required(flag.required);
  }

  void set(const Flag& flag, const std::string& text) {
    try {
      flag.set(text);
    } catch (const InvalidArgument& error) {
      throw CLI::ValidationError(flag.names, error.what());
    }
    if (flag.shapes_result) options_.settings.emplace_back(flag.names.substr(flag.names.find(',') + 1), text);
  }

  const Command& command_;
  CommonOptions& options_;
  CLI::App& parser_;
  std::vector<std::string> words_;
};

}  // namespace

void run_command_line(int argc, const char* const* argv, const std::vector<Command>& commands) {
  CLI::App parser("Correlates and aligns stacks of images through a GPU cache.", "imgcache");
  parser.set_version_flag("--version", "imgcache " IMGCACHE_VERSION);
  parser.require_subcommand(0, 1);
  parser.footer("Example:\n  imgcache align particles.hdf classes.mrcs -o poses.csv");

  CommonOptions options;
  std::list<Subcommand> subcommands;
  for (const Command& command : commands) subcommands.emplace_back(parser, command, options);

  auto chosen = subcommands.end();
  try {
    parser.parse(argc, argv);
    chosen = std::ranges::find_if(subcommands, &Subcommand::chosen);
    if (chosen == subcommands.end()) throw UsageError("a subcommand is required (see 'imgcache --help')");
    chosen->set_positionals();
  } catch (const CLI::Success& request) {
    parser.exit(request);
    return;
  } catch (const CLI::ParseError& error) {
    const auto named = parser.get_subcommands();
    throw UsageError(fmt::format("{} (see 'imgcache {}--help')", error.what(),
                                 named.empty() ? "" : named.front()->get_name() + " "));
  }

  launch(chosen->command(), options);
}

}  // namespace imgcache::app
