#include "support/completion.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace imgcache::app {
namespace {

// Bash makes three words of --flag=value.
constexpr std::string_view completion_script =
    R"sh(# Bash completion for imgcache, from `imgcache completion`.
_imgcache() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} flag=${{COMP_WORDS[COMP_CWORD - 1]}} offers=
  if [[ $word == = ]]; then
    word=
  elif [[ $flag == = ]]; then
    flag=${{COMP_WORDS[COMP_CWORD - 2]}}
  fi
  if ((COMP_CWORD == 1)); then
    offers='{}--help --version'
  elif [[ $word == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{}    esac
  else
    case "${{COMP_WORDS[1]}} $flag" in
{}    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$offers" -- "$word")
}}
complete -o default -F _imgcache imgcache
)sh";

}  // namespace

std::string bash_completion(const std::vector<SubcommandFlags>& subcommands) {
  std::string names;
  std::string flag_cases;
  std::string choice_cases;
  for (const auto& [name, flags] : subcommands) {
    names += name + ' ';
    std::string offers;
    for (const Flag& flag : flags) {
      if (flag.hidden || flag.is_positional()) continue;
      offers += flag.names + ' ';
      if (!flag.choices.empty())
        choice_cases += fmt::format("      '{} {}') offers='{}' ;;\n", name, flag.long_name(), flag.choices);
    }
    std::ranges::replace(offers, ',', ' ');
    flag_cases += fmt::format("      '{}') offers='{}--help' ;;\n", name, offers);
  }
  return fmt::format(completion_script, names, flag_cases, choice_cases);
}

}  // namespace imgcache::app
