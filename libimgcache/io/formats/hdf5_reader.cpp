#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "io/format_list.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/catalogue.hpp"
#include "io/hdf5/links.hpp"
#include "io/signature.hpp"

namespace imgcache::detail {
namespace {

std::string list_in_line(const std::vector<DatasetEntry>& datasets) {
  std::string line;
  for (const DatasetEntry& entry : datasets)
    line += fmt::format("{}{} {}", line.empty() ? "" : ", ", entry.name, describe_contents(entry));
  return line.empty() ? "none" : line;
}

/// Whether we wrote them all, and one under the file's name alone, which should then find it again.
bool default_is_meant(const Hdf5Input& input, const std::vector<DatasetEntry>& datasets) {
  const auto is_foreign = [&](const DatasetEntry& entry) {
    return entry.could_be_meant && !signature_of_object(open_object(input.id(), entry.name));
  };
  return std::ranges::count(datasets, default_dataset, &DatasetEntry::name) > 0 &&
         std::ranges::none_of(datasets, is_foreign);
}

std::string only_dataset(const Hdf5Input& input, std::vector<std::string>& notes) {
  const auto datasets = list_datasets(input);
  const auto found = std::ranges::find(datasets, true, &DatasetEntry::could_be_meant);
  if (found == datasets.end())
    throw Error("has no numeric dataset of 1 to 4 dimensions; it has " + list_in_line(datasets));
  if (std::ranges::count(datasets, true, &DatasetEntry::could_be_meant) > 1) {
    if (default_is_meant(input, datasets)) return default_dataset;
    throw Error(fmt::format("has several datasets: {}; name one, as in {}:{}", list_in_line(datasets),
                            input.path(), found->name));
  }
  const auto broken =
      std::ranges::find_if(datasets, [](const auto& entry) { return !entry.problem.empty(); });
  if (broken != datasets.end()) {
    notes.push_back(fmt::format("reading {}, though {} may have been meant: {}", found->name, broken->name,
                                broken->problem));
  }
  return found->name;
}

class Hdf5Reader final : public Reader {
 public:
  /// Needs the lock.
  Hdf5Reader(std::unique_ptr<Hdf5Input> input, const std::string& named) : input_(std::move(input)) {
    const std::string name = named.empty() ? only_dataset(*input_, info_.notes) : named;
    try {
      open(name, !named.empty());
    } catch (const Error& error) {
      throw Hdf5Error(fmt::format("{}: {}", name, error.what()), Hdf5Error::code_of(error));
    }
    if (!pixels_)
      throw Error(fmt::format("has no dataset {}; it has {}", name, list_in_line(list_datasets(*input_))));
  }

  bool optics_vary() const override { return false; }
  const FileInfo& info() const override { return info_; }
  Header header(std::int64_t /*position*/) const override { return common_header(info_); }

  void read(std::int64_t first, std::int64_t count, float* pixels) const override {
    pixels_->read(first * info_.shape.size(), {pixels, pixels + count * info_.shape.size()});
  }

  std::optional<PlainPixels> plain_pixels() const override {
    if (!pixels_->offset()) return std::nullopt;
    return PlainPixels{&holder_->file(), *pixels_->offset(), pixels_->type()};
  }

  std::vector<std::string> linked_files() const override { return linked_files_; }

 private:
  /// Leaves `pixels_` empty if there is no such dataset.
  void open(const std::string& name, bool named) {
    Hdf5Object dataset = links_.follow(input_, name);
    if (!dataset.id.is_valid() || !dataset.is_dataset()) return;
    const Hdf5Id type(H5Dget_type(dataset.id));
    const std::vector<hsize_t> stored = lengths_of(Hdf5Id(H5Dget_space(dataset.id)));
    if (!holds_numbers(type) || stored.empty() || stored.size() > highest_dataset_rank) {
      throw Error(fmt::format("is ({}) {}, not a dataset of real numbers in 1 to 4 dimensions",
                              fmt::join(stored, ", "), name_of_type(type)));
    }
    holder_ = dataset.file;
    in_use_.emplace(holder_->path(), dataset.identity(), named);
    pixels_.emplace(*holder_, std::move(dataset.id), links_);
    if (std::ranges::count(stored, 0) > 0) throw Error("is empty");
    if (const double share = pixels_->check_stored_share(); share < 1 - 1e-9) {
      info_.notes.push_back(fmt::format("{:.3g}% of {} was never written, and reads as its fill value",
                                        100 * (1 - share), name));
    }
    linked_files_ = links_.files();

    std::vector<std::int64_t> lengths(stored.begin(), stored.end());
    if (lengths.size() == 3) lengths.insert(lengths.begin() + 1, 1);
    lengths.insert(lengths.begin(), highest_dataset_rank - lengths.size(), 1);
    info_.format = "hdf5";
    info_.pixel_type = name_of_type(type);
    info_.count = lengths[0];
    info_.shape = {lengths[3], lengths[2], lengths[1]};
    const double pixel_size = read_number(pixels_->id(), pixel_size_attribute).value_or(0);
    if (pixel_size > 0 && std::isfinite(pixel_size)) info_.pixel_size = pixel_size;
  }

  std::shared_ptr<const Hdf5Input> input_;
  Hdf5Links links_;
  std::shared_ptr<const Hdf5Input> holder_;  ///< of the dataset, which a link may lead to
  std::optional<DatasetInUse> in_use_;
  std::optional<Hdf5Pixels> pixels_;
  std::vector<std::string> linked_files_;
  FileInfo info_;
};

}  // namespace

std::unique_ptr<Reader> open_hdf5_reader(std::unique_ptr<Hdf5Input> input, const std::string& dataset) {
  const std::string path = input->path();
  return with_hdf5(path, [&] { return std::make_unique<Hdf5Reader>(std::move(input), dataset); });
}

}  // namespace imgcache::detail
