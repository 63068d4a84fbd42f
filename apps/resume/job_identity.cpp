#include "resume/job_identity.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <zlib.h>

#include "core/packing.hpp"
#include "io/file_name.hpp"

namespace imgcache::app {
namespace {

using Facts = std::map<std::string, std::string>;

/// Stands among the files' names, after those that start with ASCII letters or a slash.
constexpr const char* skipped_key = "~skipped";

/// Not the inode or the device, which differ between the machines of a cluster.
std::string size_and_date(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return "absent";
  return fmt::format("{} {}.{:09}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

Facts take_facts(detail::Unpacker& unpacker) {
  Facts facts;
  for (auto left = unpacker.take<std::int64_t>(); left > 0; --left) {
    auto name = unpacker.take<std::string>();
    facts[std::move(name)] = unpacker.take<std::string>();
  }
  return facts;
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

JobIdentity::JobIdentity(const Settings& settings) {
  for (const auto& [name, value] : settings) {
    const auto [fact, is_new] = options_.try_emplace(name, value);
    if (!is_new) fact->second += " " + value;
  }
}

void JobIdentity::add_input(const std::vector<std::string>& paths, const detail::Reader& reader) {
  for (const std::string& path : paths) {
    const std::string file = detail::split_file_name(path).file;
    files_[file] = size_and_date(file);
  }
  for (const std::string& file : reader.linked_files()) files_[file] = size_and_date(file);

  // A file may become readable, or cease to be, with the same size and date.
  if (reader.skipped_stacks().empty()) return;
  uLong checksum = 0;
  for (std::int64_t position = 0; position < reader.info().count; ++position) {
    const Bytef unreadable = reader.unreadable(position) ? 1 : 0;
    checksum = crc32(checksum, &unreadable, 1);
  }
  files_[skipped_key] += fmt::format("{} {};", reader.info().count, checksum);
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

std::optional<std::string> JobIdentity::change_from(std::string_view earlier) const {
  detail::Unpacker unpacker(earlier);
  const Facts options = take_facts(unpacker);
  if (const auto name = first_difference(options, options_))
    return fmt::format("the options have changed: it was saved with {}, and now there is {}",
                       as_given(options, *name), as_given(options_, *name));
  const auto name = first_difference(take_facts(unpacker), files_);
  if (!name) return std::nullopt;
  if (*name == skipped_key) return "other images are skipped now than when it was saved";
  return fmt::format("the input {} has changed since it was saved", *name);
}

}  // namespace imgcache::app
