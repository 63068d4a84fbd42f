#include <fmt/format.h>

#include <cmath>
#include <imgcache/core/bytes.hpp>

#include "io/format_list.hpp"
#include "io/hdf5_attributes.hpp"
#include "io/hdf5_input.hpp"

namespace imgcache::detail {
namespace {

constexpr std::size_t highest_rank = 4;

/// The rank of a dataset that could hold images, or 0 for any other object.
std::size_t image_rank(hid_t object) {
  if (H5Iget_type(object) != H5I_DATASET || !is_numeric(object)) return 0;
  const std::size_t rank = lengths_of(Hdf5Id(H5Dget_space(object))).size();
  return rank <= highest_rank ? rank : 0;
}

herr_t collect_path(hid_t /*group*/, const char* name, const H5L_info_t* link, void* paths) noexcept {
  if (link->type == H5L_TYPE_HARD)
    static_cast<std::vector<std::string>*>(paths)->push_back(std::string("/") + name);
  return 0;
}

/// The datasets that could be meant. Those of one dimension count only where there is nothing else.
std::vector<std::string> find_datasets(hid_t file) {
  std::vector<std::string> paths;
  checked(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, collect_path, &paths));
  std::vector<std::string> images;
  std::vector<std::string> rows;
  for (const std::string& path : paths) {
    const std::size_t rank = image_rank(Hdf5Id(H5Oopen(file, path.c_str(), H5P_DEFAULT)));
    if (rank > 0) (rank > 1 ? images : rows).push_back(path);
  }
  return images.empty() ? rows : images;
}

std::string list_names(const std::vector<std::string>& names) {
  if (names.empty()) return "none";
  const auto shown = std::span(names).first(std::min<std::size_t>(names.size(), 12));
  const std::string list = fmt::format("{}", fmt::join(shown, ", "));
  return shown.size() == names.size() ? list
                                      : fmt::format("{} and {} more", list, names.size() - shown.size());
}

std::string only_dataset(const Hdf5Input& input) {
  const auto names = find_datasets(input.id());
  if (names.empty()) throw Error("has no numeric dataset of 1 to 4 dimensions");
  if (names.size() > 1) {
    throw Error(fmt::format("has several datasets ({}); name one, as in {}:{}", list_names(names),
                            input.path(), names[0]));
  }
  return names[0];
}

Hdf5Id open_dataset(const Hdf5Input& input, const std::string& named) {
  const std::string name = named.empty() ? only_dataset(input) : named;
  const Hdf5Id access(H5Pcreate(H5P_DATASET_ACCESS));
  // Room for chunks that span several reads, so that they are inflated once.
  constexpr std::size_t prime_slot_count = 10007;
  checked(H5Pset_chunk_cache(access, prime_slot_count, 32_MiB, 1.0));
  const hid_t found = H5Dopen2(input.id(), name.c_str(), access);
  if (found < 0) {
    throw Error(fmt::format("has no dataset {}; it has {}", name, list_names(find_datasets(input.id()))));
  }
  Hdf5Id dataset(found);
  if (image_rank(dataset) == 0) throw Error(name + " is not a numeric dataset of 1 to 4 dimensions");
  if (H5Sget_simple_extent_npoints(Hdf5Id(H5Dget_space(dataset))) == 0) throw Error(name + " is empty");
  return dataset;
}

class Hdf5Reader final : public Reader {
 public:
  /// Needs the lock.
  Hdf5Reader(std::unique_ptr<Hdf5Input> input, const std::string& dataset)
      : input_(std::move(input)), pixels_(*input_, open_dataset(*input_, dataset)) {
    std::vector<std::int64_t> lengths(pixels_.lengths().begin(), pixels_.lengths().end());
    if (lengths.size() == 3) lengths.insert(lengths.begin() + 1, 1);
    lengths.insert(lengths.begin(), highest_rank - lengths.size(), 1);
    info_ = {"hdf5", to_string(pixels_.type()), lengths[0], {lengths[3], lengths[2], lengths[1]}};
    const double pixel_size = read_number(pixels_.id(), pixel_size_attribute).value_or(0);
    if (pixel_size > 0 && std::isfinite(pixel_size)) info_.pixel_size = pixel_size;
  }

  const FileInfo& info() const override { return info_; }
  Header header(std::int64_t /*position*/) const override { return common_header(info_); }

  void read(std::int64_t first, std::int64_t count, float* pixels) const override {
    pixels_.read(first * info_.shape.size(), {pixels, pixels + count * info_.shape.size()});
  }

  std::optional<PlainPixels> plain_pixels() const override {
    if (!pixels_.offset()) return std::nullopt;
    return PlainPixels{&input_->file(), *pixels_.offset(), pixels_.type()};
  }

 private:
  std::unique_ptr<Hdf5Input> input_;
  Hdf5Pixels pixels_;
  FileInfo info_;
};

}  // namespace

std::unique_ptr<Reader> open_hdf5_reader(std::unique_ptr<Hdf5Input> input, const std::string& dataset) {
  const std::string path = input->path();
  return with_hdf5(path, [&] { return std::make_unique<Hdf5Reader>(std::move(input), dataset); });
}

}  // namespace imgcache::detail
