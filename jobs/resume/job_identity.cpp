#include "resume/job_identity.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "core/numbers.hpp"
#include "core/packing.hpp"
#include "io/file/descriptor.hpp"
#include "io/file/file_name.hpp"
#include "io/file/file_stamp.hpp"
#include "tables/image_table.hpp"

namespace imgcache::jobs {
namespace {

using Facts = std::map<std::string, std::string>;

/// Stands among the files' names.
constexpr const char* skipped_key = "~skipped";

std::string without_folder(const std::string& path) { return std::filesystem::path(path).filename(); }

void add_fact(Facts& facts, const std::string& name, const std::string& value) {
  const auto [fact, is_new] = facts.try_emplace(name, value);
  if (!is_new) fact->second += " " + value;
}

/// Files of one name are in the order of their paths.
Facts without_folders(const Facts& files) {
  Facts facts;
  for (const auto& [path, value] : files) add_fact(facts, without_folder(path), value);
  return facts;
}

Facts take_facts(detail::Unpacker& unpacker) {
  Facts facts;
  for (auto left = unpacker.take<std::int64_t>(); left > 0; --left) {
    auto name = unpacker.take<std::string>();
    facts[std::move(name)] = unpacker.take<std::string>();
  }
  return facts;
}

/// The number that the text starts with, in one spelling: "300" for "300.0A".
std::string plain_number(std::string_view text) {
  text = text.substr(0, text.find_last_of("0123456789.") + 1);
  if (const auto whole = detail::to_number<std::uint64_t>(text)) return std::to_string(*whole);
  if (const auto number = detail::to_number<double>(text)) return fmt::format("{}", *number);
  return std::string(text);
}

/// Checkpoints may hold the options as they were typed. This gives each value one spelling, and drops those
/// that a checkpoint means by saying nothing.
Facts normalised(Facts options) {
  constexpr auto numbers =
      std::to_array<std::string_view>({"--bin", "--classes", "--highpass", "--iterations", "--lowpass",
                                       "--max-shift", "--pixel-size", "--seed", "--top"});
  for (auto& [flag, value] : options) {
    if (std::ranges::count(numbers, flag) > 0) value = plain_number(value);
    if (flag == "--diameter") {
      const bool in_angstroms = value.find_last_of("0123456789.") + 1 < value.size();
      value = plain_number(value) + (in_angstroms ? "A" : "");
    }
    if (const auto colon = value.find(':'); flag == "--images" && colon != std::string::npos)
      value = plain_number("0" + value.substr(0, colon)) + ":" + plain_number(value.substr(colon + 1));
  }
  const Facts unsaid = {{"--bin", "1"},         {"--ctf", "auto"},          {"--images", "0:"},
                        {"--iterations", "25"}, {"--method", "exhaustive"}, {"--seed", "1"},
                        {"--top", "1"}};
  std::erase_if(options, [&](const auto& option) { return std::ranges::count(unsaid, option) > 0; });
  return options;
}

std::optional<std::string> first_difference(const Facts& a, const Facts& b) {
  for (const auto& [one, other] : {std::pair(&a, &b), std::pair(&b, &a)}) {
    for (const auto& [name, value] : *one) {
      if (const auto found = other->find(name); found == other->end() || found->second != value) return name;
    }
  }
  return std::nullopt;
}

std::string as_given(const Facts& options, const std::string& name) {
  const auto found = options.find(name);
  if (found == options.end()) return "no " + name;
  return found->second.empty() ? name : name + " " + found->second;
}

}  // namespace

std::uint64_t checksum_of_start(const std::string& path) {
  std::array<Bytef, 4096> start{};
  const detail::Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  return crc32_z(0, start.data(), std::max<ssize_t>(::read(file.get(), start.data(), start.size()), 0));
}

JobIdentity::JobIdentity(const Settings& settings) {
  for (const auto& [name, value] : settings.values) {
    add_fact(given_options_, name, value);
    if (name == "--output") {
      // The checkpoint lies with the output, of which only STAR changes the search.
      if (detail::table_extension(value) == ".star") add_fact(options_, name, "*.star");
    } else {
      add_fact(options_, name, detail::name_without_folder(value));
    }
  }
  options_ = normalised(std::move(options_));
  given_options_ = normalised(std::move(given_options_));
}

void JobIdentity::add_input(const std::vector<std::string>& paths, const detail::Reader& reader) {
  const auto add_file = [&](const std::string& file) {
    dates_by_path_[file] = detail::size_and_date(file);
    add_fact(files_, without_folder(file),
             fmt::format("{} {}", dates_by_path_[file], checksum_of_start(file)));
  };
  for (const std::string& path : paths) add_file(detail::split_file_name(path).file);
  for (const std::string& file : reader.linked_files()) add_file(file);

  // A file may become readable, or cease to be, with the same size and date.
  if (reader.skipped_stacks().empty()) return;
  uLong checksum = 0;
  for (std::int64_t position = 0; position < reader.info().count; ++position) {
    const Bytef unreadable = reader.unreadable(position) ? 1 : 0;
    checksum = crc32(checksum, &unreadable, 1);
  }
  files_[skipped_key] += fmt::format("{} {};", reader.info().count, checksum);
  dates_by_path_[skipped_key] = files_[skipped_key];
}

std::string JobIdentity::packed() const {
  detail::Packer packer;
  for (const Facts* facts : {&options_, &files_}) {
    packer.put(std::int64_t{std::ssize(*facts)});
    for (const auto& [name, value] : *facts) {
      packer.put(name);
      packer.put(value);
    }
  }
  return std::move(packer.bytes);
}

std::optional<std::string> JobIdentity::change_from(std::string_view earlier, int version) const {
  detail::Unpacker unpacker(earlier);
  const Facts old_options = normalised(take_facts(unpacker));
  const Facts& options = version == 1 ? given_options_ : options_;
  if (const auto name = first_difference(old_options, options))
    return fmt::format("the options have changed: it was saved with {}, and now there is {}",
                       as_given(old_options, *name), as_given(options, *name));
  Facts old_files = without_folders(take_facts(unpacker));
  Facts files = version == 1 ? without_folders(dates_by_path_) : files_;
  if (old_files[skipped_key] != files[skipped_key])
    return "other images are skipped now than when it was saved";
  const auto name = first_difference(old_files, files);
  if (!name) return std::nullopt;
  return fmt::format("the input {} has changed since it was saved", *name);
}

}  // namespace imgcache::jobs
