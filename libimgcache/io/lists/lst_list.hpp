#pragma once

#include "io/lists/image_list.hpp"

namespace imgcache::detail {

/// Whether a line is the "#LSX" or "#LST" that begins a list.
bool begins_lst(std::string_view line);

/// The remark that lists which of "class" and "xform.projection" an alignment of ours has set.
constexpr std::string_view own_keys_remark = "own keys";

/// An EMAN list. A record is an image's number, its file, and optionally JSON that adds to its header.
/// The JSON is read, and checked, only when it is needed.
class LstList final : public ImageList {
 public:
  explicit LstList(TextFile file);

  const char* format() const override { return "lst"; }
  bool inherits_headers() const override { return true; }
  void describe(std::int64_t row, Header& header) const override;
  Assignment assignment(std::int64_t row, std::optional<double> pixel_size) const override;

  /// What follows the file's name, which need not be JSON.
  std::string_view comment(std::int64_t row) const { return trimmed(text().line_at(comments_[row])); }

  /// Whether an alignment of ours set this key, and not another program.
  bool owns(std::string_view key) const { return own_keys_.find(key) != std::string_view::npos; }
  std::string_view own_keys() const { return own_keys_; }
  /// Whether any record has this key.
  bool has_key(std::string_view key) const;
  /// Release 0.1.0 wrote scores in our sense, not in EMAN2's.
  bool has_our_scores() const { return of_first_release_; }

 private:
  const char* place(std::int64_t row) const override { return comments_[row]; }
  void add_record(std::string_view record);

  std::vector<const char*> comments_;
  bool of_first_release_ = false;
  std::string_view own_keys_;
};

}  // namespace imgcache::detail
