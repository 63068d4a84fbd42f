#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/format.hpp"
#include "io/image_list.hpp"
#include "io/output_file.hpp"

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
enum class OldAssignments { kept, poses_zeroed, dropped };

/// What a list is written from.
struct ListContent {
  /// The particles' file. One that is a list needs no reader, unless LST is to become STAR.
  std::string path;
  const Reader* reader = nullptr;
  std::shared_ptr<const ImageList> list;
  HeaderOverrides overrides;
  /// If it is STAR, it gives class numbers, rot and tilt.
  std::shared_ptr<const ImageList> references;
  /// Which parts of the assignments are written.
  bool poses = true;
  bool classes = true;
  bool scores = true;
  OldAssignments old = OldAssignments::kept;  ///< only STAR zeroes poses
  std::string producer{};                     ///< for the mark of LST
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

 protected:
  void add_note(std::string note) { notes_.push_back(std::move(note)); }

 private:
  std::vector<std::string> notes_;
};

/// It cannot take a mirrored pose.
std::unique_ptr<ListWriter> open_star_writer(OutputFile& file, const ListContent& content);
std::unique_ptr<ListWriter> open_lst_writer(OutputFile& file, const ListContent& content);

/// Names the particles by the files that hold them, with paths that hold in the working folder.
class ParticleNames {
 public:
  explicit ParticleNames(const ListContent& content);

  const std::vector<std::string>& files() const { return files_; }
  /// Those of them that were not found, and so stay as their list spells them.
  const std::vector<std::string>& missing() const { return missing_; }
  /// The file, and the image's number there from 0.
  std::pair<const std::string&, std::int64_t> operator()(std::int64_t position) const;
  /// The list that names a particle, or null, and its row there.
  std::pair<const ImageList*, std::int64_t> listed(std::int64_t position) const;
  /// Whether any input is a list of this format.
  bool has_list(std::string_view format) const;

 private:
  struct Input {
    std::shared_ptr<const ImageList> list;
    std::size_t first_file = 0;
  };

  void add_input(const std::string& path, std::shared_ptr<const ImageList> list);
  /// The input, and the particle's number in it.
  std::pair<const Input&, std::int64_t> locate(std::int64_t position) const;

  const Reader* reader_;
  std::vector<Input> inputs_;
  std::vector<std::string> files_;
  std::vector<std::string> missing_;
};

}  // namespace imgcache::detail
