#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/file/output_file.hpp"
#include "io/format.hpp"
#include "io/lists/image_list.hpp"

namespace imgcache::detail {

/// What the user knows better than the particles' headers.
struct HeaderOverrides {
  std::optional<double> pixel_size;
  bool phase_flipped = false;

  void apply(Header& header) const {
    if (pixel_size) header.set_pixel_size(*pixel_size);
    if (phase_flipped) header.set("ctf_phase_flipped", std::int64_t{1});
  }
};

/// What becomes of the assignments that the particles' list has already, where no new ones replace them.
enum class OldAssignments { kept, dropped };

/// What a list is written from.
struct ListContent {
  /// The particles' file. One that is a list needs no reader, unless LST is to become STAR.
  std::string path;
  const Reader* reader = nullptr;
  std::shared_ptr<const ImageList> list;
  HeaderOverrides overrides;
  /// They give class numbers, and the directions of projections.
  const Reader* references = nullptr;
  bool references_reversed = false;  ///< the poses map onto them with their rows in the other order
  /// The file to which the particles are copied in the order of the rows, and which those then name.
  std::optional<std::string> new_stack{};
  /// Of the copies, if they were processed.
  std::optional<Shape> new_shape{};
  std::function<Header(std::int64_t position)> new_header{};
  /// Which parts of the assignments are written.
  bool poses = true;
  bool classes = true;
  bool scores = true;
  bool probabilities = false;  ///< LST has no place for these, and only STAR has groups
  bool groups = false;
  bool ctfs = true;         ///< of STAR that is made from headers
  bool gains_ctfs = false;  ///< that STAR will get columns of CTFs later
  OldAssignments old = OldAssignments::kept;
  std::string producer{};  ///< for the mark of LST

  /// The first particle's.
  std::optional<double> pixel_size() const;
  /// How much a reference was enlarged to fit a particle. Both go by their positions.
  double magnification(std::int64_t particle, std::int64_t reference) const;
};

/// Writes chosen particles, with their assignments, as STAR or LST.
class ListWriter {
 public:
  virtual ~ListWriter() = default;

  /// `position` is in the particles' file.
  virtual void add(std::int64_t position, const Assignment& assignment) = 0;
  /// Writes the rest. The file is the caller's to commit.
  virtual void finish() = 0;

  /// What the user should know about the output, a line each. They are there from the start.
  const std::vector<std::string>& notes() const { return notes_; }
  /// What RELION must be told about the rows so far, because it does not read that from the file.
  std::optional<std::string> advice() const;

 protected:
  void add_note(std::string note) { notes_.push_back(std::move(note)); }
  void count_correction(CtfCorrection correction);

 private:
  std::vector<std::string> notes_;
  bool any_flipped_ = false;
  bool any_raw_ = false;
};

/// It cannot take a mirrored pose, unless the references give its direction.
std::unique_ptr<ListWriter> open_star_writer(TextOutput& file, const ListContent& content);
std::unique_ptr<ListWriter> open_lst_writer(TextOutput& file, const ListContent& content);

/// An image's number, its file and its JSON, if any.
std::string lst_record(std::int64_t number, const std::string& path, const std::string& json);
/// Pads the records to one length, and takes them.
void write_lst_records(TextOutput& file, const std::string& comment, std::deque<std::string>& records);

/// The remark that tells where a new list's names hold, or none if its place tells. See
/// ListedPaths::home_for().
std::string home_remark_for(const ListedPaths& output, const std::vector<std::string>& names, bool unwritten);

/// Names the particles by the files that hold them, as a new list must.
class ParticleNames {
 public:
  ParticleNames(const ListContent& content, const std::string& list_path);

  const std::vector<std::string>& files() const { return files_; }
  /// Those of them that were not found, and so stay as their list spells them.
  const std::vector<std::string>& missing() const { return missing_; }
  /// The inputs that are lists.
  std::vector<const ImageList*> lists() const;
  /// The remark that tells where the names hold, or none if the list's place tells.
  const std::string& home() const { return home_; }

  /// The file, and the image's number there from 0. `row` counts those of the new list.
  std::pair<const std::string&, std::int64_t> operator()(std::int64_t position, std::int64_t row) const;
  /// The list that names a particle, or null, and its row there.
  std::pair<const ImageList*, std::int64_t> listed(std::int64_t position) const;

 private:
  struct Input {
    std::shared_ptr<const ImageList> list;
    std::size_t first_file = 0;
  };

  void add_input(const std::string& path, std::shared_ptr<const ImageList> list, const ListedPaths& output);
  /// The input, and the particle's number in it.
  std::pair<const Input&, std::int64_t> locate(std::int64_t position) const;

  const Reader* reader_;
  bool copies_;
  std::vector<Input> inputs_;
  std::vector<std::string> files_;
  std::vector<std::string> missing_;
  std::string home_;
};

}  // namespace imgcache::detail
