#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "core/compressed_images.hpp"
#include "io/format_list.hpp"
#include "io/formats/imaris_array.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/catalogue.hpp"
#include "io/hdf5/conventions.hpp"
#include "io/hdf5/pixels.hpp"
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

/// Whether a job made it of what the file's name alone stood for, which should then stand for that again.
bool is_result_of_whole(const Hdf5Input& input, const DatasetEntry& entry) {
  if (!entry.could_be_meant || !entry.problem.empty()) return false;
  const hid_t opened = H5Oopen(input.id(), entry.name.c_str(), H5P_DEFAULT);
  if (opened < 0) return false;
  const std::vector<std::string> inputs = provenance_of(Hdf5Id(opened)).inputs;
  return !inputs.empty() && std::filesystem::path(without_slice(inputs[0])).filename() ==
                                std::filesystem::path(input.path()).filename();
}

std::string only_dataset(const Hdf5Input& input, std::vector<std::string>& notes) {
  const auto datasets = list_datasets(input);
  const auto is_source = [&](const DatasetEntry& entry) {
    return entry.could_be_meant && !is_result_of_whole(input, entry);
  };
  if (std::ranges::count(datasets, true, &DatasetEntry::could_be_meant) > 1 &&
      std::ranges::count_if(datasets, is_source) == 1) {
    const std::string source = std::ranges::find_if(datasets, is_source)->name;
    notes.push_back(fmt::format("reading {}, of which its other images were made", source));
    return source;
  }
  const auto found = std::ranges::find(datasets, true, &DatasetEntry::could_be_meant);
  if (found == datasets.end())
    throw Error("has no numeric dataset with an axis; it has " + list_in_line(datasets));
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

class Hdf5Array final : public ArraySource {
 public:
  /// `links` has led to the dataset. Needs the lock.
  Hdf5Array(std::shared_ptr<const Hdf5Input> input, Hdf5Links links, Hdf5Object dataset, bool named)
      : input_(std::move(input)),
        links_(std::move(links)),
        holder_(dataset.file),
        in_use_(holder_->path(), dataset.identity(), named),
        pixels_(*holder_, std::move(dataset.id), links_),
        linked_files_(links_.files()) {}

  const Hdf5Pixels& pixels() const { return pixels_; }

  Lengths lengths() const override { return pixels_.lengths(); }
  PixelType type() const override { return pixels_.kept_type(); }
  Lengths block() const override { return pixels_.block(); }
  void read(const ArrayPart& part) const override { pixels_.read(part); }
  std::vector<std::string> linked_files() const override { return linked_files_; }

  std::optional<DatasetFacts> dataset() const override {
    return with_hdf5(holder_->path(), [&] {
      return DatasetFacts{{pixels_.lengths().begin(), pixels_.lengths().end()},
                          stored_attributes(pixels_.id()),
                          pixels_.is_virtual()};
    });
  }

  std::shared_ptr<CompressedImages> compressed(std::int64_t first, std::int64_t count,
                                               bool reversed_rows) const override {
    if (pixels_.chunked() == nullptr || reversed_rows) return nullptr;
    auto streams = pixels_.chunked()->streams(first, count);
    return streams ? std::make_shared<CompressedImages>(CompressedImages{std::move(*streams)}) : nullptr;
  }

  std::optional<PlainPixels> plain_pixels() const override {
    if (!pixels_.offset()) return std::nullopt;
    return PlainPixels{&holder_->file(), *pixels_.offset(), pixels_.type()};
  }

 private:
  std::shared_ptr<const Hdf5Input> input_;
  Hdf5Links links_;
  std::shared_ptr<const Hdf5Input> holder_;  ///< of the dataset, which a link may lead to
  DatasetInUse in_use_;
  Hdf5Pixels pixels_;
  std::vector<std::string> linked_files_;
};

/// Nothing if there is no such dataset.
std::optional<ArrayFile> open_dataset(const std::shared_ptr<const Hdf5Input>& input, const std::string& name,
                                      bool named) {
  Hdf5Links links;
  Hdf5Object dataset = links.follow(input, name);
  if (!dataset.id.is_valid() || !dataset.is_dataset()) return std::nullopt;
  const Hdf5Id type(H5Dget_type(dataset.id));
  const std::vector<hsize_t> lengths = lengths_of(Hdf5Id(H5Dget_space(dataset.id)));
  if (!holds_numbers(type) || lengths.empty())
    throw Error(fmt::format("is ({}) {}, not an array of real numbers", fmt::join(lengths, ", "),
                            name_of_type(type)));

  std::optional<ArrayFile> file = open_imaris_array(input, name, !named && name == first_imaris_dataset);
  if (!file) {
    std::vector<std::string> above = split_object_name(name);
    above.pop_back();
    const Hdf5Object group = links.follow(input, fmt::format("/{}", fmt::join(above, "/")));
    file = {.path = input->path(), .labels = labels_of(group.id, name, dataset.id)};
    auto array = std::make_unique<Hdf5Array>(input, std::move(links), std::move(dataset), named);
    if (std::ranges::count(lengths, 0) > 0)
      throw Error("is empty");  // only now, as a missing source says more
    if (const double share = array->pixels().check_stored_share(); share < 1 - 1e-9) {
      file->info.notes.push_back(fmt::format("{:.3g}% of {} was never written, and reads as its fill value",
                                             100 * (1 - share), name));
    }
    file->source = std::move(array);
  }
  file->info.format = "hdf5";
  file->info.pixel_type = name_of_type(type);
  return file;
}

std::unique_ptr<Reader> open_part(const std::shared_ptr<const Hdf5Input>& input, const std::string& part,
                                  const OpenOptions& options) {
  std::string_view slice = slice_in(part);
  if (slice != part && H5Lexists(input->id(), part.c_str(), H5P_DEFAULT) > 0) slice = "";
  const bool named = slice != part;
  std::vector<std::string> notes;
  const std::string name = named ? part.substr(0, part.size() - slice.size()) : only_dataset(*input, notes);
  std::optional<ArrayFile> file;
  try {
    file = open_dataset(input, name, named);
  } catch (const Error& error) {
    throw Hdf5Error(fmt::format("{}: {}", name, error.what()), Hdf5Error::code_of(error));
  }
  if (!file)
    throw Error(fmt::format("has no dataset {}; it has {}", name, list_in_line(list_datasets(*input))));
  if (named) file->path += ":" + name;
  file->info.notes.insert(file->info.notes.begin(), notes.begin(), notes.end());
  return open_array_reader(std::move(*file), slice, options);
}

}  // namespace

std::unique_ptr<Reader> open_hdf5_reader(std::unique_ptr<Hdf5Input> input, const std::string& part,
                                         const OpenOptions& options) {
  parse_axes(options.axes);  // not the file's fault
  const std::shared_ptr<const Hdf5Input> shared = std::move(input);
  return with_hdf5(shared->path(), [&] { return open_part(shared, part, options); });
}

}  // namespace imgcache::detail
