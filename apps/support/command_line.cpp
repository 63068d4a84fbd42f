#include "support/command_line.hpp"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <imgcache/core/error.hpp>

#include "support/file_flags.hpp"
#include "support/run.hpp"

namespace imgcache::app {
namespace {

CLI::Option* declare(CLI::App& parser, const Flag& flag) {
  if (flag.value.empty()) {
    const auto set = [flag] { flag.set(""); };
    return parser.add_flag_callback(flag.names, set, flag.help);
  }
  const auto set = [flag](const std::string& text) {
    try {
      flag.set(text);
    } catch (const InvalidArgument& error) {
      throw CLI::ValidationError(flag.names, error.what());
    }
  };
  return parser.add_option_function<std::string>(flag.names, set, flag.help)
      ->type_name(flag.value)
      ->required(flag.required);
}

void declare(CLI::App& parser, const Command& command, CommonOptions& options) {
  CLI::App& subcommand = *parser.add_subcommand(command.name, command.summary);
  subcommand.footer(fmt::format("Example:\n  imgcache {} {}", command.name, command.example));
  for (const Flag& flag : command.flags) declare(subcommand, flag);
  const auto add_group = [&](const char* title, const std::vector<Flag>& flags) {
    for (const Flag& flag : flags) declare(subcommand, flag)->group(title);
  };
  if (command.traits.reads) add_group("Files", reading_flags(options.open));
  if (command.traits.writes) add_group("Files", writing_flags(options.write));
  add_group("Common options", common_flags(options));
}

}  // namespace

void run_command_line(int argc, const char* const* argv, const std::vector<Command>& commands) {
  CLI::App parser("Correlates and aligns stacks of images through a GPU cache.", "imgcache");
  parser.set_version_flag("--version", "imgcache " IMGCACHE_VERSION);
  parser.require_subcommand(0, 1);
  parser.footer("Example:\n  imgcache align particles.hdf classes.mrcs -o poses.csv");

  CommonOptions options;

  for (const Command& command : commands) declare(parser, command, options);

  try {
    parser.parse(argc, argv);
  } catch (const CLI::Success& request) {
    parser.exit(request);
    return;
  } catch (const CLI::ParseError& error) {
    const auto chosen = parser.get_subcommands();
    throw UsageError(fmt::format("{} (see 'imgcache {}--help')", error.what(),
                                 chosen.empty() ? "" : chosen.front()->get_name() + " "));
  }

  for (const Command& command : commands) {
    if (!parser.got_subcommand(command.name)) continue;
    Run run(options);
    command.action(run);
    run.finish();
    return;
  }
  throw UsageError("a subcommand is required (see 'imgcache --help')");
}

}  // namespace imgcache::app
