#include "io/header_losses.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "core/eman_ctf.hpp"
#include "core/header_keys.hpp"
#include "io/array/labels.hpp"
#include "io/lists/joined_reader.hpp"
#include "io/lists/star_list.hpp"

namespace imgcache::detail {
namespace {

/// EMAN2's keys for what follows from the pixels or from their file.
bool only_describes_pixels(std::string_view key) {
  constexpr auto keys = std::to_array<std::string_view>(
      {"nx", "ny", "nz", "datatype", "changecount", "source_n", "source_path", "HostEndian", "ImageEndian"});
  return std::ranges::count(keys, key) > 0 || std::ranges::count(statistics_keys, key) > 0 ||
         key.starts_with("stored_") || key.starts_with("is_complex") || key == bottom_up_key ||
         key == frame_interval_key;
}

bool is_pixel_size_or_ctf(std::string_view key) {
  constexpr std::array ctf_keys = {ctf_key,           contrast_key,  flipped_key,
                                   premultiplied_key, corrected_key, replaced_ctf_key};
  return key.starts_with("apix_") || std::ranges::count(ctf_keys, key) > 0;
}

bool holds_attribute(OutputFormat format, std::string_view key) {
  return format == OutputFormat::eman || (format == OutputFormat::mrc && key.starts_with("origin_")) ||
         (format == OutputFormat::spider && key.starts_with("SPIDER."));
}

/// Those of a STAR file's columns that no header holds.
void add_other_columns(const ImageList* list, std::set<std::string>& labels) {
  const auto* star = dynamic_cast<const StarList*>(list);
  if (star == nullptr) return;
  const auto add = [&](const StarTable& table) {
    std::vector<std::string_view> others = table.labels;
    const auto leave_out = [&](std::string_view label) {
      if (const auto column = table.column(label)) others[*column] = {};
    };
    for (const char* label : {"rlnImageName", "rlnReferenceImage", "rlnOpticsGroupName"}) leave_out(label);
    for (const StarField field : fields_in_headers()) leave_out(label_of(field));
    leave_out(label_of(StarField::psi));
    for (const std::string_view label : others) {
      if (!label.empty()) labels.emplace(label);
    }
  };
  add(star->table());
  std::ranges::for_each(star->optics_tables(), add);
}

std::set<std::string> other_columns(const Reader* reader) {
  std::set<std::string> labels;
  if (reader == nullptr) return labels;
  const JoinedReader* joined = as_joined(reader);
  if (joined == nullptr) add_other_columns(reader->list().get(), labels);
  for (std::size_t part = 0; joined != nullptr && part < joined->parts(); ++part)
    add_other_columns(joined->part(part).list.get(), labels);
  return labels;
}

/// "a, b, c and 5 more".
std::string name_a_few(const std::set<std::string>& names) {
  constexpr std::size_t most_named = 6;
  std::vector<std::string> named;
  for (auto name = names.begin(); name != names.end() && named.size() < most_named; ++name)
    named.push_back(excerpt(*name));
  const std::size_t rest = names.size() - named.size();
  return fmt::format("{}{}", fmt::join(named, ", "), rest > 0 ? fmt::format(" and {} more", rest) : "");
}

}  // namespace

Metadata Metadata::of(std::int64_t count, const std::function<Header(std::int64_t)>& header_at) {
  const std::optional<double> pixel_size = header_at(0).pixel_size();
  Metadata metadata;
  for (std::int64_t position = 0; position < count; ++position) {
    const Header header = header_at(position);
    metadata.mixes_pixel_sizes |= header.pixel_size() != pixel_size;
    (header.contains(ctf_key) ? metadata.has_ctfs : metadata.lacks_ctfs) = true;
    for (const auto& [key, value] : header) {
      if (key == pose_key && std::holds_alternative<Transform>(value)) {
        metadata.has_poses = true;
        metadata.has_mirrors |= to_pose(std::get<Transform>(value)).mirror;
      } else if (key == projection_key && view_in(header)) {
        metadata.has_views = true;
      } else if (!is_pixel_size_or_ctf(key) && !only_describes_pixels(key) && !key.starts_with(offset_key)) {
        metadata.attributes.insert(key);
      }
    }
  }
  return metadata;
}

std::optional<std::string> describe_losses(const Reader* reader, const Metadata& metadata,
                                           OutputFormat format, bool in_star) {
  std::vector<std::string> losses;
  const bool holds_all = format == OutputFormat::eman;
  if (metadata.mixes_pixel_sizes && !holds_all && !in_star && format != OutputFormat::spider)
    losses.emplace_back("the pixel sizes that differ from the first image's");
  if (metadata.has_poses && !holds_all && !(in_star && metadata.star_holds_poses()))
    losses.emplace_back(in_star ? "the poses, as some are mirrored" : "the poses");
  if (metadata.has_ctfs && !holds_all && !(in_star && metadata.star_holds_ctfs()))
    losses.emplace_back(in_star ? "the CTFs, as some images have none" : "the CTFs");

  std::set<std::string> attributes = metadata.attributes;
  std::erase_if(attributes, [&](const std::string& key) { return holds_attribute(format, key); });
  if (std::erase_if(attributes, [](const std::string& key) { return key.starts_with("xform."); }) > 0 ||
      (metadata.has_views && !holds_all && !(in_star && metadata.star_holds_poses())))
    losses.emplace_back("the 3D poses");
  if (!attributes.empty()) losses.push_back("the attributes " + name_a_few(attributes));
  if (const auto columns = other_columns(reader); !columns.empty() && !in_star)
    losses.push_back("the STAR columns " + name_a_few(columns));
  if (losses.empty()) return std::nullopt;
  return fmt::format("dropped {}", fmt::join(losses, "; "));
}

}  // namespace imgcache::detail
