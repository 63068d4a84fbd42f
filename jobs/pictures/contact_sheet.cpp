#include "pictures/contact_sheet.hpp"

#include <algorithm>
#include <cmath>

#include "pictures/font.hpp"

namespace imgcache::jobs {
namespace {

constexpr int sheet_gap = 8;
constexpr int sheet_frame = 2;
constexpr int sheet_line = letter_height + 4;

/// Fills a screen's width, or else makes a square, and leaves few gaps in the last row.
int sheet_columns(int tiles, int cell_width, int cell_height) {
  constexpr int screen_width = 1400;
  const auto square = static_cast<int>(std::sqrt(static_cast<double>(tiles) * cell_height / cell_width));
  const int most = std::max({screen_width / cell_width, square, 1});
  const int rows = (tiles + most - 1) / most;
  return (tiles + rows - 1) / rows;
}

}  // namespace

Canvas contact_sheet(const std::vector<std::string>& title, const std::vector<Tile>& tiles) {
  const Canvas& first = tiles.front().picture;
  int inner_width = first.width();
  for (const Tile& tile : tiles)
    inner_width = std::max(inner_width, text_width(tile.label + ' ' + tile.count));
  const int cell_width = inner_width + sheet_gap;
  const int cell_height = first.height() + sheet_line + sheet_gap;
  const auto count = static_cast<int>(tiles.size());
  const int columns = sheet_columns(count, cell_width, cell_height);

  int width = columns * cell_width;
  for (const std::string& line : title) width = std::max(width, text_width(line) + sheet_gap);
  const int tiles_top = static_cast<int>(title.size()) * sheet_line + 2 * sheet_gap;
  Canvas sheet(width + sheet_gap, tiles_top + (count + columns - 1) / columns * cell_height, Ink::paper);

  for (int row = 0; const std::string& line : title)
    draw_text(sheet, sheet_gap, sheet_gap + 2 + sheet_line * row++, line, Ink::label);
  for (int place = 0; place < count; ++place) {
    const Tile& tile = tiles[place];
    const int left = sheet_gap + place % columns * cell_width;
    const int top = tiles_top + place / columns * cell_height;
    if (tile.framed) {
      sheet.fill(left - sheet_frame, top - sheet_frame, first.width() + 2 * sheet_frame,
                 first.height() + 2 * sheet_frame, Ink::count);
    }
    sheet.paste(left, top, tile.picture);
    const int label_top = top + first.height() + sheet_line - letter_height;
    draw_text(sheet, left, label_top, tile.label, Ink::label);
    draw_text(sheet, left + text_width(tile.label) + letter_width, label_top, tile.count, Ink::count);
  }
  return sheet;
}

}  // namespace imgcache::jobs
