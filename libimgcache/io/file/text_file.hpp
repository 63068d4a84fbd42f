#pragma once

#include <cstdint>
#include <imgcache/core/bytes.hpp>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/file/input_file.hpp"
#include "io/file/limits.hpp"

namespace imgcache::detail {

/// All of a text file in UTF-8, in memory, without a byte-order mark and with every line ending in "\n".
/// While it lives, no output may replace the file.
class TextFile {
 public:
  static constexpr std::int64_t most_bytes = 64_GiB;
  static constexpr std::size_t longest_line = limits::line_bytes;

  explicit TextFile(const InputFile& file);
  /// Text that is in no file, and whose lines end in "\n". Messages count rows from the offset `first_row`
  /// on.
  TextFile(std::string name, std::string text, std::size_t first_row)
      : path_(std::move(name)), text_(std::move(text)), first_row_(first_row) {}
  /// The same, for text that stands for a file in another format.
  TextFile(const InputFile& file, std::string text, std::size_t first_row)
      : path_(file.path()),
        identity_(file.identity()),
        in_use_(file.identity()),
        text_(std::move(text)),
        first_row_(first_row) {}
  TextFile(TextFile&&) noexcept = default;

  /// The start of a file, in the same form; nothing if it is not text.
  static std::optional<std::string> beginning_of(const InputFile& file);

  const std::string& path() const { return path_; }
  std::string_view text() const { return text_; }
  /// Nothing if it is in no file.
  std::optional<FileIdentity> identity() const { return identity_; }

  /// From now on, the file stands for this text, whose lines end in "\n".
  void replace_text(std::string text) { text_ = std::move(text); }

  /// From now on, it stands for a part of its file, such as a dataset, which `in_use` protects.
  void stand_for_part(std::string name, std::shared_ptr<const void> in_use) {
    path_ = std::move(name);
    part_in_use_ = std::move(in_use);
  }

  /// The line that starts at `start`, without its end.
  std::string_view line_at(const char* start) const;

  template <class Visit>
  void for_each_line(Visit visit) const {
    for (const char* start = text_.data(); start != text_.data() + text_.size();) {
      const std::string_view line = line_at(start);
      visit(line);
      start += line.size() + 1;
    }
  }

  /// Such as "line 3: ", for the line that `place` points into.
  std::string describe_place(const char* place) const;
  [[noreturn]] void fail(const char* place, const std::string& cause) const;

 private:
  std::string path_;
  std::optional<FileIdentity> identity_;
  std::optional<FileInUse> in_use_;
  std::shared_ptr<const void> part_in_use_;
  std::string text_;
  std::size_t first_row_ = 0;
};

/// The cause to give for a file that has zero bytes, where text is expected.
constexpr const char* save_as_utf8 =
    "is not a text file in UTF-8, as it has zero bytes; save a table in UTF-16 or a spreadsheet as UTF-8";

constexpr bool is_blank(char c) { return c == ' ' || c == '\t'; }

std::string_view trimmed(std::string_view text);

/// Whether a line starts with "#", and not with a spreadsheet's error such as "#N/A", which is a row's cell.
bool is_comment(std::string_view line);

/// For ASCII letters, whatever the locale.
bool equal_ignoring_case(std::string_view a, std::string_view b);
bool starts_ignoring_case(std::string_view text, std::string_view prefix);

/// Without a pair of single or double quotes around it.
std::string_view unquoted(std::string_view text);

/// The text of a cell that a spreadsheet saved: without its quotes, and with doubled ones made single.
std::string cell_text(std::string_view cell);

/// In quotes, shortened and without control characters, for a message.
std::string excerpt(std::string_view text);

/// 0 or 1, true or false, or yes or no.
std::optional<bool> to_flag(std::string_view text);

}  // namespace imgcache::detail
