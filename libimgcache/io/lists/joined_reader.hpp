#pragma once

#include <string>
#include <vector>

#include "io/lists/listed_reader.hpp"

namespace imgcache::detail {

/// Several files of any formats, one after another, as one stack.
class JoinedReader final : public ListedReader {
 public:
  /// One of the files.
  struct Part {
    const std::string& path;                       ///< as it was given
    std::int64_t first = 0;                        ///< the position of its first image in the joined stack
    const ListedStacks::Member* member = nullptr;  ///< null if it gives no rows
    std::shared_ptr<const ImageList> list;         ///< null unless its rows are those of a list
  };

  /// Where an image is from.
  struct Origin {
    std::size_t part = 0;
    std::int64_t number = 0;  ///< in that file, as if it were the only one
  };

  JoinedReader(const std::vector<std::string>& paths, const OpenOptions& options);

  /// Such as "a.mrcs and 2 more", for messages.
  const std::string& name() const { return path(); }
  std::size_t parts() const { return files().size(); }
  Part part(std::size_t number) const;
  Origin origin(std::int64_t position) const;

  bool optics_vary() const override;

 private:
  void refuse_companions() const;
  std::vector<Axis> joined_axes() const;
  std::size_t file_of(std::int64_t row) const override;
  std::optional<std::int64_t> position_in_file(std::int64_t row) const override;
  std::string whole_name() const override { return "the inputs"; }
};

/// Null if the reader is of one file, or is null.
inline const JoinedReader* as_joined(const Reader* reader) {
  return dynamic_cast<const JoinedReader*>(reader);
}

}  // namespace imgcache::detail
