#include "io/hdf5/addition.hpp"

#include <fcntl.h>

#include "core/interruption.hpp"
#include "core/leftovers.hpp"
#include "io/file/file_copy.hpp"
#include "io/file/other_writers.hpp"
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

/// Returns where its values go.
std::int64_t create_in(hid_t group, const StagedDataset& staged) {
  const Hdf5Id dataset = staged.create(group);
  write_provenance(dataset, staged.provenance);
  const std::string name = split_object_name(staged.target.name.dataset).back();
  checked(H5Olink(dataset, group, name.c_str(), H5P_DEFAULT, H5P_DEFAULT));
  return staged.bytes > 0 ? checked(static_cast<std::int64_t>(H5Dget_offset(dataset))) : 0;
}

/// An empty file, as from mktemp, has nothing to keep.
bool has_contents(const DatasetTarget& target) {
  const auto state = FileState::of(target.file);
  if (!state || state->size == 0) return false;
  if (is_hdf5(InputFile(target.file))) return true;
  if (target.named)
    throw FileError(target.name.file, "is not an HDF5 file, so no dataset can be added to it");
  return false;
}

/// A dataset that nobody named would change what the file's name alone stands for.
void refuse_whole_input(const DatasetTarget& target) {
  if (!target.named && DatasetInUse::covers_whole(target.name.file))
    throw FileError(target.name.file, "is an input, and would be overwritten");
}

/// A file as it is now, open for changes that stay in memory.
class DraftedFile {
 public:
  DraftedFile(const DatasetTarget& target, bool in_place)
      : draft(target.name.file,
              open_hdf5_target(target.name.file, target.file, in_place ? O_RDWR : O_RDONLY)),
        before(FileState::of(draft.file()).value()) {
    draft.run([&] {
      id = Hdf5Id(H5Fopen(draft.path().c_str(), H5F_ACC_RDWR, draft.access_properties()));
      start_with_small_metadata_cache(id);
    });
  }

  /// The dataset that is in the way, if any. Throws if that must stay. Needs the lock.
  Hdf5Id replaced_by(const DatasetTarget& target, hid_t group, bool minds_readers) const {
    const std::string& path = target.name.dataset;
    if (!target.named && H5Lexists(id, eman::images_group, H5P_DEFAULT) > 0)
      throw Error(
          "holds EMAN images, which would be read in place of the new ones; name a dataset, or another file");
    const std::string name = split_object_name(path).back();
    if (checked(H5Lexists(group, name.c_str(), H5P_DEFAULT)) == 0) return {};
    if (link_type(group, name) != H5L_TYPE_HARD) throw Error(path + " is a link, and is not replaced");
    Hdf5Id old(H5Oopen(group, name.c_str(), H5P_DEFAULT));
    if (H5Iget_type(old) != H5I_DATASET) throw Error(path + " is a group or a type, and is not replaced");
    if (minds_readers && DatasetInUse::covers(target.name.file, {before.identity, address_of_object(old)}))
      throw Error(path + " is an input, and would be overwritten");
    if (target.options.force) return old;
    if (const auto signature = signature_of_object(old); !is_signed_by(signature, target.options.producer))
      throw Error(path + " " + describe_other_producer(signature, target.options.producer));
    return old;
  }

  Hdf5Draft draft;
  FileState before;
  Hdf5Id id;
};

/// All that must change in a file for it to hold the datasets.
class Addition {
 public:
  explicit Addition(std::span<const StagedDataset> datasets)
      : datasets_(datasets),
        target_(datasets[0].target),
        path_(target_.name.file),
        file_(target_, target_.options.in_place),
        refusals_(datasets.size()),
        offsets_(datasets.size()) {
    draft_.run([&] {
      keeps_anything_ =
          datasets.size() > 1 || target_.named || holds_more_than(file_.id, target_.name.dataset);
    });
    for (std::size_t i = 0; i < datasets.size(); ++i) {
      Interruption::check();
      draft_.run([&] { add(i); });
    }
    replaced_.clear();
    draft_.run([&] { checked(H5Fclose(file_.id.release())); });
  }

  const std::vector<std::exception_ptr>& refusals() const { return refusals_; }
  /// If not, a new file can simply take its place.
  bool keeps_anything() const { return keeps_anything_; }
  const FileState& before() const { return file_.before; }

  /// Returns the file's new state.
  FileState make() const { return target_.options.in_place ? make_in_place() : make_in_copy(); }

 private:
  void add(std::size_t i) {
    const DatasetTarget& target = datasets_[i].target;
    Hdf5Id group;
    Hdf5Id old;
    try {
      group = make_parent_groups(file_.id, target.name.dataset);
      old = file_.replaced_by(target, group, datasets_[i].minds_readers);
      if (old.is_valid() && !target.replaces && target.named && !target.options.force) {
        const std::string& ours = datasets_[i].provenance.fingerprint;
        const bool is_same = !ours.empty() && provenance_of(old).fingerprint == ours;
        throw Hdf5Error(target.name.dataset + " was added by another job meanwhile, and is not replaced",
                        is_same ? file_is_locked() : std::error_code());
      }
    } catch (const Error& error) {
      refusals_[i] = std::make_exception_ptr(FileError(path_, error.what(), Hdf5Error::code_of(error)));
      return;
    }
    if (old.is_valid()) {
      checked(H5Ldelete(group, split_object_name(target.name.dataset).back().c_str(), H5P_DEFAULT));
      // A copy reuses the old dataset's space. In place, its pixels must last until the new ones are there.
      if (target.options.in_place) replaced_.push_back(std::move(old));
      old = Hdf5Id();
    }
    offsets_[i] = create_in(group, datasets_[i]);
  }

  FileState make_in_copy() const {
    OutputFile copy(path_, OutputFile::Access::addition);
    copy_file(draft_.file(), copy.descriptor(), draft_.initial_size(), path_);
    copy.resize(draft_.final_size());
    write_changes(copy.descriptor(), 0);
    write_values(copy.descriptor());
    copy.flush();
    refuse_changed_file();
    const FileState after = record(copy.descriptor());
    copy.commit();
    return after;
  }

  /// All that needs room comes first, so a full disk or a kill is unlikely to find the old bytes changed.
  FileState make_in_place() const {
    const Descriptor& file = draft_.file();
    refuse_changed_file();
    try {
      const Leftover growth(file.get(), draft_.initial_size());
      resize(file, std::max(draft_.final_size(), draft_.initial_size()));
      write_changes(file, draft_.initial_size());
      write_values(file);
      if (!file.sync()) throw_errno(path_, "cannot write");
    } catch (...) {
      resize(file, draft_.initial_size());
      record(file);
      throw;
    }
    {
      const UninterruptedChange change;
      write_changes(file, 0);
    }
    const FileState after = record(file);
    if (!file.sync()) throw_errno(path_, "cannot write");
    return after;
  }

  FileState record(const Descriptor& file) const {
    const FileState after = FileState::of(file).value();
    record_addition(file_.before, after);
    return after;
  }

  /// Other programs know nothing of our lock.
  void refuse_changed_file() const {
    std::error_code unresolved;
    const bool is_open = !open_for_writing({std::filesystem::canonical(target_.file, unresolved)}).empty();
    if (!is_open && FileState::of(target_.file) == file_.before) return;
    throw FileError(path_,
                    (is_open ? "is open for writing in another program, so "
                             : "was changed by another program meanwhile, so ") +
                        (datasets_.size() > 1 ? "nothing was" : target_.name.dataset + " was not") + " added",
                    file_is_locked());
  }

  void resize(const Descriptor& file, std::int64_t bytes) const {
    if (::ftruncate(file.get(), bytes) != 0) throw_errno(path_, "cannot write");
  }

  /// Those from the byte `first` on.
  void write_changes(const Descriptor& file, std::int64_t first) const {
    for (const auto& [offset, bytes] : draft_.changes()) {
      const std::int64_t skipped = std::clamp<std::int64_t>(first - offset, 0, std::ssize(bytes));
      file.write_at(offset + skipped, std::span(bytes).subspan(skipped), path_);
    }
  }

  void write_values(const Descriptor& file) const {
    for (std::size_t i = 0; i < datasets_.size(); ++i) {
      if (!refusals_[i]) datasets_[i].write_values(file, offsets_[i]);
    }
  }

  std::span<const StagedDataset> datasets_;
  const DatasetTarget& target_;
  const std::string& path_;
  DraftedFile file_;
  Hdf5Draft& draft_ = file_.draft;
  std::vector<Hdf5Id> replaced_;
  std::vector<std::exception_ptr> refusals_;
  std::vector<std::int64_t> offsets_;
  bool keeps_anything_ = true;
};

FileState make_new_file(std::span<const StagedDataset> datasets) {
  const StagedDataset& first = datasets[0];
  const auto file = first.owns_file
                        ? first.file
                        : std::make_shared<OutputFile>(first.target.name.file, OutputFile::Access::addition);
  const std::vector<std::int64_t> offsets = write_structure(datasets, *file);
  if (first.owns_file && offsets[0] != first.offset)
    throw FileError(file->path(), "HDF5 misplaced the dataset");
  for (std::size_t i = first.owns_file ? 1 : 0; i < datasets.size(); ++i)
    datasets[i].write_values(file->descriptor(), offsets[i]);
  file->flush();
  const FileState state = FileState::of(file->descriptor()).value();
  file->commit();
  return state;
}

}  // namespace

DatasetTarget check_addition(const FileName& name, const WriteOptions& options, const OutputFile& file) {
  const bool named = !name.dataset.empty();
  DatasetTarget target{{name.file, named ? name.dataset : default_dataset}, named, options, file.target()};
  if (split_object_name(target.name.dataset).empty())
    throw FileError(name.file, "the dataset's name is missing after the colon");
  refuse_whole_input(target);
  const auto rehearse = [&] {
    if (!has_contents(target)) return;
    DraftedFile drafted(target, false);
    drafted.draft.run([&] {
      target.replaces =
          drafted.replaced_by(target, make_parent_groups(drafted.id, target.name.dataset), true).is_valid();
    });
  };
  try {
    rehearse();
  } catch (const Error&) {
    const UpdateLock lock(name.file, target.file);  // another job may have been adding in place
    rehearse();
  }
  return target;
}

void StagedDataset::write_values(const Descriptor& to, std::int64_t at) const {
  if (file) return copy_bytes(file->descriptor(), offset, to, at, bytes, target.name.file);
  const UninterruptedChange change;
  to.write_at(at, values, target.name.file);
}

std::vector<std::int64_t> write_structure(std::span<const StagedDataset> datasets, OutputFile& file) {
  std::vector<std::int64_t> offsets;
  Hdf5Output output(file, H5F_LIBVER_EARLIEST);
  for (const StagedDataset& dataset : datasets) {
    output.run([&] {
      offsets.push_back(create_in(make_parent_groups(output.id(), dataset.target.name.dataset), dataset));
    });
  }
  output.close();
  return offsets;
}

std::vector<std::exception_ptr> add_datasets(std::span<const StagedDataset> datasets,
                                             const AdditionWatcher& watch) {
  const DatasetTarget& target = datasets[0].target;
  const UpdateLock lock(target.name.file, target.file);
  std::vector<std::exception_ptr> refusals(datasets.size());
  const auto finish = [&](const std::optional<FileState>& before, const FileState& after) {
    if (watch) watch(before, after);
    return refusals;
  };
  bool adds = false;
  for (const StagedDataset& dataset : datasets) {
    if (dataset.minds_readers) refuse_whole_input(dataset.target);
    adds = adds || has_contents(dataset.target);
  }
  if (!adds) return finish(std::nullopt, make_new_file(datasets));
  const Addition addition(datasets);
  refusals = addition.refusals();
  if (std::ranges::count(refusals, std::exception_ptr()) == 0) return refusals;
  if (!addition.keeps_anything()) return finish(std::nullopt, make_new_file(datasets));
  return finish(addition.before(), addition.make());
}

void add_dataset(const StagedDataset& dataset) {
  if (const std::exception_ptr refusal = add_datasets({&dataset, 1})[0]) std::rethrow_exception(refusal);
}

}  // namespace imgcache::detail
