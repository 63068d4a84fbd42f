#include "io/hdf5/catalogue.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <set>
#include <string_view>

#include "io/format_list.hpp"
#include "io/hdf5/links.hpp"

namespace imgcache::detail {
namespace {

/// HDF5 recurses into groups, and each name holds those above it.
constexpr int deepest_group = 256;

struct FoundLink {
  std::string name;
  bool hard;
};

/// Stops the visit, with a positive result, below the deepest group.
herr_t collect_link(hid_t /*group*/, const char* name, const H5L_info_t* link, void* found) noexcept {
  static_cast<std::vector<FoundLink>*>(found)->push_back({name, link->type == H5L_TYPE_HARD});
  return std::ranges::count(std::string_view(name), '/') > deepest_group ? 1 : 0;
}

/// Datasets of a lower grade could be meant only where there is none of a higher one.
enum class Grade { unfit, row, mask, images };

Grade grade_of(hid_t type, std::size_t rank) {
  if (rank == 0 || rank > highest_dataset_rank || !holds_numbers(type)) return Grade::unfit;
  if (rank == 1) return Grade::row;
  return H5Tget_class(type) == H5T_INTEGER || H5Tget_class(type) == H5T_FLOAT ? Grade::images : Grade::mask;
}

/// Takes real names before links, and enters each group once.
class Survey {
 public:
  explicit Survey(const Hdf5Input& input) : file_(borrow(input)) {
    add("", links_.follow(file_, "/"));
    for (; !pending_.empty(); pending_.pop_front()) {
      const std::string& name = pending_.front();
      try {
        add(name, links_.follow(file_, name));
      } catch (const Error& error) {
        found_.emplace_back(DatasetEntry{.name = name, .problem = error.what()}, Grade::unfit);
      }
    }
  }

  std::vector<DatasetEntry> entries() && {
    Grade best = Grade::row;
    for (const auto& [entry, grade] : found_) best = std::max(best, grade);
    std::vector<DatasetEntry> entries;
    for (auto& [entry, grade] : found_) entries.emplace_back(std::move(entry)).could_be_meant = grade == best;
    std::ranges::sort(entries, {}, &DatasetEntry::name);
    return entries;
  }

 private:
  void add(const std::string& name, const Hdf5Object& object) {
    if (object.is_dataset()) add_dataset(name, object);
    if (!object.is_group() || !seen_.insert(object.identity()).second) return;
    std::vector<FoundLink> members;
    if (checked(H5Lvisit(object.id, H5_INDEX_NAME, H5_ITER_INC, collect_link, &members)) > 0)
      throw Error(fmt::format("has groups more than {} deep, so the dataset must be named", deepest_group));
    for (const FoundLink& link : members) {
      const std::string path = name + "/" + link.name;
      const hid_t id = link.hard ? H5Oopen(object.id, link.name.c_str(), H5P_DEFAULT) : H5I_INVALID_HID;
      if (id < 0) {
        pending_.push_back(path);
        continue;
      }
      const Hdf5Object member{object.file, Hdf5Id(id)};
      member.is_dataset() ? add_dataset(path, member) : void(seen_.insert(member.identity()));
    }
  }

  void add_dataset(const std::string& name, const Hdf5Object& dataset) {
    const Hdf5Id type(H5Dget_type(dataset.id));
    const std::vector<hsize_t> lengths = lengths_of(Hdf5Id(H5Dget_space(dataset.id)));
    const bool is_new = seen_.insert(dataset.identity()).second;
    found_.emplace_back(DatasetEntry{name, {lengths.begin(), lengths.end()}, name_of_type(type)},
                        is_new ? grade_of(type, lengths.size()) : Grade::unfit);
  }

  std::shared_ptr<const Hdf5Input> file_;
  Hdf5Links links_;
  std::deque<std::string> pending_;
  std::set<ObjectIdentity> seen_;
  std::vector<std::pair<DatasetEntry, Grade>> found_;
};

}  // namespace

std::vector<DatasetEntry> list_datasets(const Hdf5Input& input) { return Survey(input).entries(); }

std::vector<DatasetEntry> list_datasets(const std::string& file) {
  auto opened = std::make_unique<InputFile>(file);
  if (!is_hdf5(*opened)) return {};
  const Hdf5Input input(std::move(opened));
  if (is_eman(input)) return {};
  return with_hdf5(file, [&] { return list_datasets(input); });
}

std::string describe_contents(const DatasetEntry& entry) {
  if (!entry.problem.empty()) return "[" + entry.problem + "]";
  return fmt::format("({}) {}", fmt::join(entry.lengths, ", "), entry.type);
}

}  // namespace imgcache::detail
