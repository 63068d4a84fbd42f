#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "core/header_keys.hpp"
#include "core/numbers.hpp"
#include "io/lists/lst_json.hpp"
#include "io/lists/lst_list.hpp"
#include "io/signature.hpp"
#include "tables/list_writer.hpp"
#include "tables/reference_views.hpp"

namespace imgcache::detail {
namespace {

/// EMAN2 knows no quotes, so only a name that would not be read back gets them.
std::string as_field(const std::string& path) {
  if (path.ends_with(' ') || path.find(" {\"") != std::string::npos ||
      path.find(" {'") != std::string::npos) {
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
  LstWriter(TextOutput& file, const ListContent& content)
      : file_(file),
        content_(content),
        names_(content, file.path()),
        references_(content_),
        keeps_class_(has_other_class()) {
    if (!content.new_stack && std::ranges::any_of(names_.lists(), &ImageList::inverts_any))
      throw FileError(content.path,
                      "has particles that are read inverted, which LST cannot say; convert them first");
    if (const auto& missing = names_.missing(); !missing.empty()) {
      add_note(fmt::format("{} of {} stacks, such as {}, cannot be found, so their paths stay as {} has them",
                           missing.size(), names_.files().size(), missing[0], content.path));
    }
    // A reader has said so already.
    if (content.reader != nullptr || !content.list) return;
    if (const auto note = content.list->paths().note_hidden(content.list->files())) add_note(*note);
  }

  void add(std::int64_t position, const Assignment& assignment) override {
    // A new stack holds the headers itself.
    const auto [list, row] =
        content_.new_stack ? std::pair<const ImageList*, std::int64_t>() : names_.listed(position);
    const auto* lst = dynamic_cast<const LstList*>(list);
    Header header;
    if (list != nullptr && lst == nullptr) header = header_of_star_row(*list, row, position);
    if (lst != nullptr && lst->has_our_scores() && content_.old == OldAssignments::kept)
      set_score(lst->assignment(row, {}).score, header);
    content_.overrides.apply(header);
    set_assignment(position, assignment, header);

    std::string comment;
    try {
      if (lst != nullptr) comment = lst->comment(row);
      if (content_.old == OldAssignments::dropped) {
        std::vector keys = {pose_key,   projection_key,      offset_key,   angstrom_offset_key,
                            "class_id", lst_other_class_key, lst_score_key};
        if (!keeps_class_) keys.push_back(lst_class_key);
        comment = without_keys(comment, keys);
      }
      comment = write_lst_comment(comment, header);
    } catch (const InvalidArgument& error) {
      if (lst != nullptr) lst->fail(row, error.what());
      throw;
    }
    const auto [path, number] = names_(position, std::ssize(records_));
    records_.push_back(lst_record(number, path, comment));
  }

  void finish() override {
    write_lst_records(file_, signature_text(content_.producer) + own_keys() + names_.home(), records_);
  }

 private:
  bool has_other_class() const {
    const auto has_one = [](const ImageList* list) {
      const auto* lst = dynamic_cast<const LstList*>(list);
      return lst != nullptr && !lst->owns(lst_class_key) && lst->has_key(lst_class_key);
    };
    if (!names_.lists().empty()) return std::ranges::any_of(names_.lists(), has_one);
    return content_.reader->header(0).contains(lst_class_key);
  }

  std::string own_keys() const {
    const auto* copied =
        dynamic_cast<const LstList*>(content_.old == OldAssignments::kept ? content_.list.get() : nullptr);
    const auto inherits = [&](const char* key) { return copied != nullptr && copied->owns(key); };
    std::string keys;
    if (content_.classes ? !keeps_class_ : inherits(lst_class_key)) keys += lst_class_key;
    if (content_.poses ? has_views_ : inherits(projection_key))
      keys += (keys.empty() ? "" : " ") + std::string(projection_key);
    return keys.empty() ? "" : format_remark(own_keys_remark, keys);
  }

  Header header_of_star_row(const ImageList& star, std::int64_t row, std::int64_t position) const {
    Header header;
    if (content_.reader == nullptr) {
      star.describe(row, header);
    } else {
      header = content_.reader->header(position);
      header.erase(bottom_up_key);
    }
    if (content_.old == OldAssignments::dropped) {
      header.erase(pose_key);
      erase_offset(header);
    }
    return header;
  }

  static void set_score(std::optional<double> score, Header& header) {
    if (score) header.set(lst_score_key, rounded(-*score, 6));
  }

  void set_assignment(std::int64_t position, const Assignment& assignment, Header& header) {
    if (content_.classes && assignment.reference)
      header.set(keeps_class_ ? lst_other_class_key : lst_class_key, *assignment.reference);
    if (content_.scores) set_score(assignment.score, header);
    if (!content_.poses) return;
    const Assignment restated = references_.restate(position, assignment);
    if (restated.pose) header.set(pose_key, to_transform(*restated.pose));
    if (!restated.view || !(assignment.view || references_.has_directions())) return;
    header.set(projection_key, to_projection(*restated.view));
    has_views_ = true;
  }

  TextOutput& file_;
  ListContent content_;
  ParticleNames names_;
  ReferenceViews references_;
  bool keeps_class_;  ///< the input's, which is not one of ours
  bool has_views_ = false;
  std::deque<std::string> records_;
};

}  // namespace

std::string lst_record(std::int64_t number, const std::string& path, const std::string& json) {
  return fmt::format("{}\t{}{}{}", number, as_field(path), json.empty() ? "" : "\t", json);
}

void write_lst_records(TextOutput& file, const std::string& comment, std::deque<std::string>& records) {
  std::size_t longest = 0;
  for (const std::string& record : records) longest = std::max(longest, record.size());
  // EMAN2 takes the second line for a comment, and the third for the length of each record.
  file.append(fmt::format("#LSX\n# {}\n# {}\n", comment, longest + 1));
  for (; !records.empty(); records.pop_front()) {
    records.front().resize(longest, ' ');
    file.append(records.front() + '\n');
  }
}

std::unique_ptr<ListWriter> open_lst_writer(TextOutput& file, const ListContent& content) {
  return std::make_unique<LstWriter>(file, content);
}

}  // namespace imgcache::detail
