#include "io/hdf5/catalogue.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <set>
#include <string_view>

#include "io/file/limits.hpp"
#include "io/format_list.hpp"
#include "io/hdf5/conventions.hpp"
#include "io/hdf5/pixels.hpp"

namespace imgcache::detail {
namespace {

struct FoundLink {
  std::string name;
  bool hard;
};

/// Stops the visit, with a positive result, below the deepest group.
herr_t collect_link(hid_t /*group*/, const char* name, const H5L_info_t* link, void* found) noexcept {
  static_cast<std::vector<FoundLink>*>(found)->push_back({name, link->type == H5L_TYPE_HARD});
  return std::ranges::count(std::string_view(name), '/') > limits::group_depth ? 1 : 0;
}

/// Datasets of a lower grade could be meant only where there is none of a higher one.
enum class Grade { unfit, row, thin, mask, images, signal, default_signal };

Grade grade_of(hid_t type, const std::vector<hsize_t>& lengths) {
  if (lengths.empty() || !holds_numbers(type)) return Grade::unfit;
  if (lengths.size() == 1) return Grade::row;
  if (std::ranges::count(lengths, 1) + 1 >= std::ssize(lengths)) return Grade::thin;
  return H5Tget_class(type) == H5T_INTEGER || H5Tget_class(type) == H5T_FLOAT ? Grade::images : Grade::mask;
}

/// Takes real names before links, and enters each group once.
class Survey {
 public:
  explicit Survey(const Hdf5Input& input) : file_(borrow(input)) {
    find_default();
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
  void find_default() {
    try {
      const Hdf5Object signal = default_signal(file_, links_);
      if (signal.id.is_valid()) default_ = signal.identity();
    } catch (const Error&) {
      // The survey lists the broken link.
    }
  }

  void note_signal(const std::string& name, hid_t group) {
    if (const std::string signal = signal_of(group); !signal.empty()) signals_.insert(name + "/" + signal);
  }

  void add(const std::string& name, const Hdf5Object& object) {
    if (object.is_dataset()) add_dataset(name, object);
    if (!object.is_group() || !seen_.insert(object.identity()).second) return;
    note_signal(name, object.id);
    std::vector<FoundLink> members;
    if (checked(H5Lvisit(object.id, H5_INDEX_NAME, H5_ITER_INC, collect_link, &members)) > 0)
      throw Error(
          fmt::format("has groups more than {} deep, so the dataset must be named", limits::group_depth));
    for (const FoundLink& link : members) {
      const std::string path = name + "/" + link.name;
      const hid_t id = link.hard ? H5Oopen(object.id, link.name.c_str(), H5P_DEFAULT) : H5I_INVALID_HID;
      if (id < 0) {
        pending_.push_back(path);
        continue;
      }
      const Hdf5Object member{object.file, Hdf5Id(id)};
      if (member.is_group()) note_signal(path, member.id);
      member.is_dataset() ? add_dataset(path, member) : void(seen_.insert(member.identity()));
    }
  }

  void add_dataset(const std::string& name, const Hdf5Object& dataset) {
    const Hdf5Id type(H5Dget_type(dataset.id));
    const std::vector<hsize_t> lengths = lengths_of(Hdf5Id(H5Dget_space(dataset.id)));
    const bool is_new = seen_.insert(dataset.identity()).second;
    Grade grade = is_matlab_detail(name, dataset.id) ? Grade::unfit : grade_of(type, lengths);
    const bool is_signal = signals_.contains(name) || is_velox_image(name) || name == first_imaris_dataset;
    if (grade >= Grade::mask && is_signal && seen_signals_.insert(dataset.identity()).second) {
      grade = dataset.identity() == default_ ? Grade::default_signal : Grade::signal;
    } else if (!is_new) {
      grade = Grade::unfit;
    }
    found_.emplace_back(DatasetEntry{name, {lengths.begin(), lengths.end()}, name_of_type(type)}, grade);
  }

  std::shared_ptr<const Hdf5Input> file_;
  Hdf5Links links_;
  std::deque<std::string> pending_;
  std::set<ObjectIdentity> seen_;
  std::set<std::string> signals_;
  std::set<ObjectIdentity> seen_signals_;
  std::optional<ObjectIdentity> default_;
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
