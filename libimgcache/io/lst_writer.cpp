#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "core/numbers.hpp"
#include "io/list_writer.hpp"
#include "io/lst_json.hpp"
#include "io/lst_list.hpp"
#include "io/mark.hpp"

namespace imgcache::detail {
namespace {

/// EMAN2 knows no quotes, so only a name that would not be read back gets them.
std::string as_field(const std::string& path) {
  if (path.ends_with(' ') || path.find(" {\"") != std::string::npos) {
    for (const char quote : {'"', '\''}) {
      if (path.find(quote) == std::string::npos) return quote + path + quote;
    }
    throw FileError(path, "LST cannot name this file, as it needs quotes and holds both kinds");
  }
  return path.find_first_of(" \"'") == 0 ? "./" + path : path;
}

/// All records have the length of the longest, so they wait in memory until that is known.
class LstWriter final : public ListWriter {
 public:
  LstWriter(OutputFile& file, const ListContent& content) : file_(file), content_(content), names_(content) {
    if (const auto& missing = names_.missing(); !missing.empty()) {
      add_note(fmt::format("{} of {} stacks, such as {}, cannot be found, so their paths stay as {} has them",
                           missing.size(), names_.files().size(), missing[0], content.path));
    }
    // A reader has said so already.
    if (content.reader != nullptr || !content.list) return;
    if (const auto note = ListedPaths(content.path).note_hidden(content.list->files())) add_note(*note);
  }

  void add(std::int64_t position, const Assignment& assignment) override {
    const auto [list, row] = names_.listed(position);
    const auto* lst = dynamic_cast<const LstList*>(list);
    Header header;
    if (list != nullptr && lst == nullptr) list->describe(row, header);
    const bool drops = content_.old == OldAssignments::dropped;
    if (drops) header.erase("xform.align2d");
    content_.overrides.apply(header);
    if (content_.poses && assignment.pose) header.set("xform.align2d", to_transform(*assignment.pose));
    if (content_.classes && assignment.reference) header.set(lst_class_key, *assignment.reference);
    if (content_.scores && assignment.score) header.set(lst_score_key, rounded(*assignment.score, 6));

    std::string comment;
    try {
      if (lst != nullptr) comment = lst->comment(row);
      comment = write_lst_comment(drops ? without_assignment(comment) : comment, header);
    } catch (const InvalidArgument& error) {
      if (lst != nullptr) lst->fail(row, error.what());
      throw;
    }
    const auto [path, number] = names_(position);
    records_.push_back(
        fmt::format("{}\t{}{}{}", number, as_field(path), comment.empty() ? "" : "\t", comment));
    longest_ = std::max(longest_, records_.back().size());
  }

  void finish() override {
    // EMAN2 takes the second line for a comment, and the third for the length of each record.
    file_.append(fmt::format("#LSX\n{}# {}\n", mark_comment(content_.producer), longest_ + 1));
    for (; !records_.empty(); records_.pop_front()) {
      records_.front().resize(longest_, ' ');
      file_.append(records_.front() + '\n');
    }
  }

 private:
  OutputFile& file_;
  ListContent content_;
  ParticleNames names_;
  std::deque<std::string> records_;
  std::size_t longest_ = 0;
};

}  // namespace

std::unique_ptr<ListWriter> open_lst_writer(OutputFile& file, const ListContent& content) {
  return std::make_unique<LstWriter>(file, content);
}

}  // namespace imgcache::detail
