#include "io/hdf5/addition.hpp"

#include <fcntl.h>

#include "core/leftovers.hpp"
#include "io/file/file_copy.hpp"
#include "io/file/file_stamp.hpp"
#include "io/file/update_lock.hpp"
#include "io/format_list.hpp"
#include "io/formats/eman_conventions.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/dataset_in_use.hpp"
#include "io/hdf5/driver.hpp"
#include "io/hdf5/target.hpp"
#include "io/signature.hpp"

namespace imgcache::detail {
namespace {

H5L_type_t link_type(hid_t group, const std::string& name) {
  H5L_info_t link{};
  checked(H5Lget_info(group, name.c_str(), &link, H5P_DEFAULT));
  return link.type;
}

/// Opens or creates the groups above the dataset `name`, and returns the innermost.
Hdf5Id make_parent_groups(hid_t file, const std::string& name) {
  std::vector<std::string> parts = split_object_name(name);
  if (parts.empty()) throw Error("the dataset's name is missing after the colon");
  parts.pop_back();
  Hdf5Id group(H5Gopen2(file, "/", H5P_DEFAULT));
  for (const std::string& part : parts) {
    // Our driver opens no other file, so an external link fails here.
    const hid_t found = checked(H5Lexists(group, part.c_str(), H5P_DEFAULT)) > 0
                            ? H5Gopen2(group, part.c_str(), H5P_DEFAULT)
                            : H5Gcreate2(group, part.c_str(), H5P_DEFAULT,
                                         timeless_properties(H5P_GROUP_CREATE), H5P_DEFAULT);
    if (found < 0) throw Error("cannot add " + name + ", because " + part + " is not a group of this file");
    group = Hdf5Id(found);
  }
  return group;
}

/// An empty file, as from mktemp, has nothing to keep.
bool has_contents(const DatasetTarget& target, const std::string& path) {
  const auto state = FileState::of(path);
  if (!state || state->size == 0) return false;
  if (is_hdf5(InputFile(path))) return true;
  if (target.named)
    throw FileError(target.name.file, "is not an HDF5 file, so no dataset can be added to it");
  return false;
}

/// A dataset that nobody named would change what the file's name alone stands for.
void refuse_whole_input(const DatasetTarget& target) {
  if (!target.named && DatasetInUse::covers_whole(target.name.file))
    throw FileError(target.name.file, "is an input, and would be overwritten");
}

/// All that must change in a file, as it is now, for it to hold the dataset.
class Addition {
 public:
  Addition(const DatasetTarget& target, const OutputFile& staged, const StagedDataset& dataset, bool in_place)
      : target_(target),
        name_(target.name),
        staged_(staged),
        dataset_(dataset),
        draft_(name_.file, open_hdf5_target(name_.file, staged.target(), in_place ? O_RDWR : O_RDONLY)),
        before_(FileState::of(draft_.file()).value()) {
    draft_.run([&] {
      Hdf5Id file(H5Fopen(name_.file.c_str(), H5F_ACC_RDWR, draft_.access_properties()));
      if (!target.named) look_at_whole(file);
      create_in(make_parent_groups(file, name_.dataset), in_place);
      checked(H5Fclose(file.release()));
    });
  }

  bool replaces() const { return replaces_; }
  /// If not, the staged file can simply take its place.
  bool keeps_anything() const { return keeps_anything_; }

  void make_in_copy() const {
    OutputFile copy(name_.file, OutputFile::Access::addition);
    copy_file(draft_.file(), copy.descriptor(), draft_.initial_size(), name_.file);
    copy.resize(draft_.final_size());
    write_changes(copy.descriptor(), 0);
    write_pixels(copy.descriptor());
    copy.flush();
    refuse_changed_file();
    record_addition(before_, FileState::of(copy.descriptor()).value());
    copy.commit();
  }

  /// All that needs room comes first, so a full disk or a kill is unlikely to find the old bytes changed.
  void make_in_place() const {
    const Descriptor& file = draft_.file();
    refuse_changed_file();
    try {
      const Leftover growth(file.get(), draft_.initial_size());
      resize(file, std::max(draft_.final_size(), draft_.initial_size()));
      write_changes(file, draft_.initial_size());
      write_pixels(file);
      if (!file.sync()) throw_errno(name_.file, "cannot write");
    } catch (...) {
      resize(file, draft_.initial_size());
      record_addition(before_, FileState::of(file).value());
      throw;
    }
    {
      const UninterruptedChange change;
      write_changes(file, 0);
    }
    record_addition(before_, FileState::of(file).value());
    if (!file.sync()) throw_errno(name_.file, "cannot write");
  }

 private:
  void look_at_whole(hid_t file) {
    if (H5Lexists(file, eman::images_group, H5P_DEFAULT) > 0)
      throw Error(
          "holds EMAN images, which would be read in place of the new ones; name a dataset, or another file");
    keeps_anything_ = holds_more_than(file, name_.dataset);
  }

  void create_in(hid_t group, bool in_place) {
    const std::string name = split_object_name(name_.dataset).back();
    replaces_ = checked(H5Lexists(group, name.c_str(), H5P_DEFAULT)) > 0;
    if (replaces_) refuse_to_replace(group, name);
    // A copy reuses the old dataset's space. In place, its pixels must last until the new ones are there.
    if (replaces_ && !in_place) checked(H5Ldelete(group, name.c_str(), H5P_DEFAULT));
    const Hdf5Id dataset = dataset_.create(group);
    if (replaces_ && in_place) checked(H5Ldelete(group, name.c_str(), H5P_DEFAULT));
    checked(H5Olink(dataset, group, name.c_str(), H5P_DEFAULT, H5P_DEFAULT));
    if (dataset_.bytes > 0) offset_ = checked(static_cast<std::int64_t>(H5Dget_offset(dataset)));
  }

  void refuse_to_replace(hid_t group, const std::string& name) const {
    if (link_type(group, name) != H5L_TYPE_HARD)
      throw Error(name_.dataset + " is a link, and is not replaced");
    const Hdf5Id old(H5Oopen(group, name.c_str(), H5P_DEFAULT));
    if (H5Iget_type(old) != H5I_DATASET)
      throw Error(name_.dataset + " is a group or a type, and is not replaced");
    if (DatasetInUse::covers(name_.file, {before_.identity, address_of_object(old)}))
      throw Error(name_.dataset + " is an input, and would be overwritten");
    if (target_.options.force) return;
    if (const auto signature = signature_of_object(old); !is_signed_by(signature, target_.options.producer))
      throw Error(name_.dataset + " " + describe_other_producer(signature, target_.options.producer));
  }

  /// Other programs know nothing of our lock.
  void refuse_changed_file() const {
    if (FileState::of(staged_.target()) != before_)
      throw FileError(name_.file,
                      "was changed by another program meanwhile, so " + name_.dataset + " was not added");
  }

  void resize(const Descriptor& file, std::int64_t bytes) const {
    if (::ftruncate(file.get(), bytes) != 0) throw_errno(name_.file, "cannot write");
  }

  /// Those from the byte `first` on.
  void write_changes(const Descriptor& file, std::int64_t first) const {
    for (const auto& [offset, bytes] : draft_.changes()) {
      const std::int64_t skipped = std::clamp<std::int64_t>(first - offset, 0, std::ssize(bytes));
      file.write_at(offset + skipped, std::span(bytes).subspan(skipped), name_.file);
    }
  }

  void write_pixels(const Descriptor& file) const {
    copy_bytes(staged_.descriptor(), dataset_.offset, file, offset_, dataset_.bytes, name_.file);
  }

  const DatasetTarget& target_;
  const FileName& name_;
  const OutputFile& staged_;
  const StagedDataset& dataset_;
  Hdf5Draft draft_;
  FileState before_;
  std::int64_t offset_ = 0;
  bool replaces_ = false;
  bool keeps_anything_ = true;
};

}  // namespace

Hdf5Id create_contiguous(hid_t group, hid_t type, const std::vector<hsize_t>& lengths) {
  const Hdf5Id creation = timeless_properties(H5P_DATASET_CREATE);
  checked(H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY));
  checked(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER));
  return Hdf5Id(H5Dcreate_anon(group, type, make_space(lengths), creation, H5P_DEFAULT));
}

std::int64_t write_structure(const DatasetTarget& target, OutputFile& staged,
                             const std::function<Hdf5Id(hid_t group)>& create) {
  haddr_t offset = 0;
  Hdf5Output output(staged, H5F_LIBVER_EARLIEST);
  output.run([&] {
    const std::string& name = target.name.dataset;
    const Hdf5Id group = make_parent_groups(output.id(), name);
    const Hdf5Id dataset = create(group);
    checked(H5Olink(dataset, group, split_object_name(name).back().c_str(), H5P_DEFAULT, H5P_DEFAULT));
    offset = H5Dget_offset(dataset);
  });
  output.close();
  return static_cast<std::int64_t>(offset);
}

bool check_addition(const DatasetTarget& target, const OutputFile& staged, const StagedDataset& dataset) {
  refuse_whole_input(target);
  const auto rehearse = [&] {
    return has_contents(target, staged.target()) && Addition(target, staged, dataset, false).replaces();
  };
  try {
    return rehearse();
  } catch (const Error&) {
    const UpdateLock lock(target.name.file, staged.target());  // another job may have been adding in place
    return rehearse();
  }
}

void add_dataset(const DatasetTarget& target, OutputFile& staged, const StagedDataset& dataset,
                 bool replaces) {
  const auto& [name, named, options] = target;
  const UpdateLock lock(name.file, staged.target());
  refuse_whole_input(target);
  if (!has_contents(target, staged.target())) return staged.commit();
  const Addition addition(target, staged, dataset, options.in_place);
  if (addition.replaces() && !replaces && named && !options.force)
    throw FileError(name.file, name.dataset + " was added by another job meanwhile, and is not replaced");
  if (!addition.keeps_anything()) return staged.commit();
  options.in_place ? addition.make_in_place() : addition.make_in_copy();
}

}  // namespace imgcache::detail
