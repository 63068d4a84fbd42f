#pragma once

#include "io/image_list.hpp"

namespace imgcache::detail {

/// Whether a line is the "#LSX" or "#LST" that begins a list.
bool begins_lst(std::string_view line);

/// An EMAN list. A record is an image's number, its file, and optionally JSON that adds to its header.
/// The JSON is read, and checked, only when it is needed.
class LstList final : public ImageList {
 public:
  explicit LstList(const InputFile& file);

  const char* format() const override { return "lst"; }
  bool inherits_headers() const override { return true; }
  void describe(std::int64_t row, Header& header) const override;
  Assignment assignment(std::int64_t row, std::optional<double> pixel_size) const override;

  /// What follows the file's name, which need not be JSON.
  std::string_view comment(std::int64_t row) const { return trimmed(text().line_at(comments_[row])); }

 private:
  const char* place(std::int64_t row) const override { return comments_[row]; }
  void add_record(std::string_view record);

  std::vector<const char*> comments_;
};

}  // namespace imgcache::detail
