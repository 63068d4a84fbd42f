#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "io/format.hpp"
#include "io/image_list.hpp"

namespace imgcache::detail {

/// Where the image of this number is in its file, if there is one.
std::optional<std::int64_t> position_of_number(const Reader& stack, std::int64_t number);

/// Finds the images that a list names in a stack, which is one of its files or a list of them too.
/// Two names agree if they lead to one file, or else if they are spelt alike.
class ImageFinder {
 public:
  ImageFinder(const Reader& stack, const std::string& stack_path, const ImageList& wanted);

  /// The position of a row's image. Where the stack has it several times, they are given out in turn.
  std::optional<std::int64_t> take(std::int64_t row);

 private:
  static constexpr std::int32_t the_stack = -1;

  struct Entry {
    std::pair<std::int32_t, std::int32_t> image;  ///< file and number
    std::int64_t position = 0;
    std::int64_t taken = 0;  ///< in an image's first entry
  };

  const Reader& stack_;
  const ImageList& wanted_;
  std::vector<std::optional<std::int32_t>> files_;  ///< for each wanted file, which of the stack's it is
  std::vector<Entry> entries_;                      ///< the stack's rows, by image
};

}  // namespace imgcache::detail
