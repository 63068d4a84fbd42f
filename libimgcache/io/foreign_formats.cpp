// Formats that we do not read, so that a refusal can say what to do.

#include <fmt/core.h>

#include "io/format_list.hpp"

namespace imgcache::detail {

void name_foreign_format(const InputFile& file) {
  using namespace std::string_view_literals;
  struct Foreign {
    std::string_view start;
    const char* name;
    const char* remedy;
  };
  constexpr const char* by_imod = "IMOD's dm2mrc converts it to MRC";
  constexpr const char* by_bio_formats = "Bio-Formats' bfconvert converts it to OME-TIFF";
  constexpr const char* by_fiji = "Fiji saves it as TIFF";
  constexpr auto known = std::to_array<Foreign>({
      {"\0\0\0\3"sv, "Gatan's DM3", by_imod},
      {"\0\0\0\4"sv, "Gatan's DM4", by_imod},
      {"II\x97\x01"sv, "TIA's SER", "EMAN2's e2proc2d.py converts it to MRC"},
      {"ZISRAWFILE"sv, "Zeiss's CZI", by_bio_formats},
      {"\xda\xce\xbe\x0a"sv, "Nikon's ND2", by_bio_formats},
      {"MATLAB 5.0 MAT-file"sv, "MATLAB's older", "save it with -v7.3"},
      {"\x94"
       "CSDAT"sv,
       "cryoSPARC's compressed", "cryosparc-tools saves it as a plain .cs file"},
      {"\x89PNG"sv, "the PNG", by_fiji},
      {"\xff\xd8\xff"sv, "the JPEG", by_fiji},
  });
  std::string start(32, '\0');
  if (!file.holds(static_cast<double>(start.size()))) return;
  file.read_at(0, std::as_writable_bytes(std::span(start)));
  // A big-endian MRC file of three or four columns starts as Gatan's do, which have their byte order next.
  const std::size_t order_at = start[3] == 3 ? 8 : 12;
  if (start[0] == 0 && start.compare(order_at, 4, "\0\0\0\1"sv) != 0) return;
  for (const auto& [mark, name, remedy] : known) {
    if (start.starts_with(mark))
      throw FileError(file.path(), fmt::format("is in {} format, which is not read; {}", name, remedy));
  }
}

}  // namespace imgcache::detail
