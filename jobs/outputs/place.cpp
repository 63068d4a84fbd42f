#include "outputs/place.hpp"

#include <algorithm>
#include <filesystem>

#include "io/format_list.hpp"
#include "io/output_format.hpp"

namespace imgcache::jobs {

Place place_of(const std::string& path) {
  const auto [file, part] = detail::split_file_name(path);
  const std::string dataset = detail::without_slice(part);
  const bool is_default = dataset.empty() && detail::output_format_of(file) == detail::OutputFormat::hdf5;
  Place place = detail::split_object_name(is_default ? detail::default_dataset : dataset);
  std::error_code unresolved;  // opening the file reports the cause
  std::filesystem::path real = std::filesystem::weakly_canonical(std::filesystem::absolute(file), unresolved);
  if (!real.has_filename()) real = real.parent_path();
  place.insert(place.begin(), unresolved ? file : real.string());
  return place;
}

bool overlap(const Place& a, const Place& b) {
  const auto [in_a, in_b] = std::ranges::mismatch(a, b);
  return in_a == a.end() || in_b == b.end();
}

}  // namespace imgcache::jobs
