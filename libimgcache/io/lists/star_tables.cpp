#include "io/lists/star_tables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace imgcache::detail {
namespace {

constexpr std::string_view block_prefix = "data_";

/// Other control characters, and bytes of UTF-8, are parts of values.
constexpr bool ends_value(char c) {
  return static_cast<unsigned char>(c) <= ' ' && (is_blank(c) || c == '\n');
}

class Parser {
 public:
  explicit Parser(const TextFile& file) : file_(file) {}

  std::vector<StarTable> parse() && {
    file_.for_each_line([&](std::string_view line) { take(line); });
    if (!block_) throw FileError(file_.path(), "is not a STAR file: it has no line such as data_particles");
    return std::move(tables_);
  }

 private:
  enum class State { outside, pairs, labels, rows };

  void take(std::string_view line) {
    const std::string_view content = trimmed(line);
    if (content.empty() || is_comment(content)) return;
    if (begins_star_block(content)) {
      block_ = content.substr(0, content.find_first_of(" \t")).substr(block_prefix.size());
      state_ = State::outside;
      return;
    }
    if (!block_) return;
    if (content[0] == '#') file_.fail(line.data(), "starts with a spreadsheet's error, not with a value");

    const char* next = content.data();
    const std::string_view first = take_star_value(file_, next);
    if (equal_ignoring_case(first, "stop_")) {
      state_ = State::outside;
      return;
    }
    if (equal_ignoring_case(first, "loop_")) {
      begin_table(line, State::labels);
      take_labels(next);
    } else if (first[0] == '_' && state_ == State::labels) {
      take_labels(content.data());
    } else if (first[0] == '_' && (state_ != State::rows || is_pair(next))) {
      take_pair(line, first, next);
    } else if (state_ == State::labels || state_ == State::rows) {
      state_ = State::rows;
      tables_.back().rows.push_back(content.data());
    } else {
      file_.fail(line.data(), excerpt(first) + " stands outside a table; is a line with loop_ missing?");
    }
    tables_.back().extent = {tables_.back().extent.data(), line.data() + line.size() + 1};
  }

  /// A row may begin with a file's name that begins with an underscore.
  bool is_pair(const char* after_label) const {
    return tables_.back().labels.size() != 2 && !take_star_value(file_, after_label).empty() &&
           take_star_value(file_, after_label).empty();
  }

  void begin_table(std::string_view line, State state) {
    constexpr std::size_t most_tables = 1 << 20;
    if (tables_.size() == most_tables) {
      file_.fail(line.data(), fmt::format("there are more than {} tables, which is the limit", most_tables));
    }
    tables_.push_back({.file = &file_, .name = *block_, .extent = line});
    state_ = state;
  }

  void take_labels(const char* next) {
    for (auto word = take_star_value(file_, next); word.starts_with('_');
         word = take_star_value(file_, next)) {
      add_label(word);
    }
  }

  void take_pair(std::string_view line, std::string_view label, const char* next) {
    if (state_ != State::pairs) {
      begin_table(line, State::pairs);
      tables_.back().rows.push_back(line.data());
    }
    const std::string_view value = take_star_value(file_, next);
    if (value.empty())
      file_.fail(line.data(), excerpt(label) + " has no value; is a line with loop_ missing?");
    add_label(label);
    tables_.back().values.push_back(value);
  }

  void add_label(std::string_view word) {
    StarTable& table = tables_.back();
    if (table.labels.size() == StarTable::most_columns) {
      file_.fail(word.data(), fmt::format("a table has more than {} columns, which is the limit",
                                          StarTable::most_columns));
    }
    table.labels.push_back(word.substr(1));
  }

  const TextFile& file_;
  std::vector<StarTable> tables_;
  std::optional<std::string_view> block_;
  State state_ = State::outside;
};

}  // namespace

std::string_view take_star_value(const TextFile& file, const char*& next) {
  const char* start = next;
  while (is_blank(*start)) ++start;
  if (*start == '#') return {};
  const char* end = start;
  if (const char quote = *start; quote == '"' || quote == '\'') {
    // A quote closes a value only before a space.
    for (++end; *end != quote || !ends_value(end[1]); ++end) {
      if (*end == '\n') file.fail(start, "a quote is not closed");
    }
  }
  while (!ends_value(*end)) ++end;
  next = end;
  return {start, end};
}

std::optional<std::size_t> StarTable::column(std::string_view label) const {
  const auto matches = [&](std::string_view other) { return equal_ignoring_case(label, other); };
  const auto found = std::ranges::find_if(labels, matches);
  if (found == labels.end()) return std::nullopt;
  if (const auto again = std::find_if(found + 1, labels.end(), matches); again != labels.end()) {
    file->fail(again->data(), fmt::format("the column {} stands twice in its table", label));
  }
  return found - labels.begin();
}

void StarTable::refuse_row(std::int64_t row, std::size_t count) const {
  file->fail(rows[row],
             fmt::format("has {} value{}, but its table has {} columns{}", count, count == 1 ? "" : "s",
                         labels.size(), count > labels.size() ? "; a value with spaces needs quotes" : ""));
}

std::string star_value(std::string_view text, const std::string& path) {
  const auto starts_with = [&](std::string_view word) { return starts_ignoring_case(text, word); };
  constexpr std::array reserved = {"\"", "'", "_", ";", "$", "data_", "loop_", "stop_", "save_", "global_"};
  if (text.find_first_of("\r\n") != std::string_view::npos)
    throw FileError(path, "STAR cannot hold a value with a line's end");
  if (!text.empty() && text.find_first_of(" \t#") == std::string_view::npos &&
      std::ranges::none_of(reserved, starts_with))
    return std::string(text);
  // Some readers end a value at any quote of its kind, and the others only at one before a space.
  for (const std::string_view ending : {"\"", "'", "\" ", "' "}) {
    if (text.find(ending) == std::string_view::npos) return fmt::format("{0}{1}{0}", ending[0], text);
  }
  throw FileError(path, "STAR cannot hold a value with both kinds of quotes before spaces");
}

std::string star_image_name(const std::string& file, std::int64_t number) {
  return star_value(fmt::format("{:06}@{}", number + 1, file), file);
}

std::string star_loop_header(const std::vector<std::string_view>& labels) {
  std::string text = "loop_\n";
  for (std::size_t i = 0; i < labels.size(); ++i) text += fmt::format("_{} #{}\n", labels[i], i + 1);
  return text;
}

bool begins_star_block(std::string_view line) {
  line = trimmed(line);
  if (!starts_ignoring_case(line, block_prefix)) return false;
  // A row may begin with a folder named data_something.
  const std::string_view rest = trimmed(line.substr(std::min(line.find_first_of(" \t"), line.size())));
  return rest.empty() || rest[0] == '#';
}

std::vector<StarTable> read_star_tables(const TextFile& file) { return Parser(file).parse(); }

}  // namespace imgcache::detail
