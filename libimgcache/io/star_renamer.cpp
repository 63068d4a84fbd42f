#include "io/star_renamer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "io/mark.hpp"

namespace imgcache::detail {
namespace {

class StarRenamer final : public ListWriter {
 public:
  StarRenamer(OutputFile& file, const StarList& star, const std::string& stack)
      : file_(file), star_(star), stack_(stack), cells_(star.table().labels.size()) {
    const auto particles = star.table().column("rlnImageName");
    name_column_ = particles ? *particles : star.table().column("rlnReferenceImage").value();
    if (stack.find_first_of(" #") != std::string::npos)
      quote_.push_back(stack.find('"') == std::string::npos ? '"' : '\'');
    if (stack.find_first_of("\t\r\n" + quote_) != std::string::npos) {
      throw FileError(stack, "STAR cannot name a file with a tab, a line's end or both kinds of quotes");
    }
    file_.append({without_mark(star.text().text()).data(), star.table().rows[0]});
  }

  void add(std::int64_t position, const Assignment& /*assignment*/) override {
    star_.table().for_each_value(position,
                                 [&](std::size_t column, std::string_view value) { cells_[column] = value; });
    const std::string name = fmt::format("{0}{1:06}@{2}{0}", quote_, ++count_, stack_);
    cells_[name_column_] = name;
    file_.append(fmt::format("{}\n", fmt::join(cells_, " ")));
  }

  void finish() override {
    file_.append({std::to_address(star_.table().extent.end()), std::to_address(star_.text().text().end())});
  }

 private:
  OutputFile& file_;
  const StarList& star_;
  std::string stack_;
  std::string quote_;
  std::size_t name_column_ = 0;
  std::vector<std::string_view> cells_;
  std::int64_t count_ = 0;
};

}  // namespace

std::unique_ptr<ListWriter> open_star_renamer(OutputFile& file, const StarList& star,
                                              const std::string& stack) {
  return std::make_unique<StarRenamer>(file, star, stack);
}

}  // namespace imgcache::detail
