#include "report/html.hpp"

#include <fmt/core.h>

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>

#include "run/quoting.hpp"

namespace imgcache::jobs {
namespace {

constexpr std::string_view style_sheet = R"(
:root { color-scheme: light dark; --page: #f4f6f8; --card: #fff; --ink: #1b222b; --faint: #5b6775;
  --rule: #dde2e8; --accent: #2673c9; --second: #d9730d; }
@media (prefers-color-scheme: dark) { :root { --page: #0f1318; --card: #191f27; --ink: #e3e8ee;
  --faint: #98a4b3; --rule: #2e3743; --accent: #62aef7; --second: #f0a04b; } }
* { box-sizing: border-box; }
body { max-width: 1200px; margin: 0 auto; padding: 20px; background: var(--page); color: var(--ink);
  font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { margin: 0 0 14px; font-size: 24px; }
h2 { margin: 0; font-size: 17px; }
h3 { margin: 12px 0 6px; font-size: 14px; }
p { margin: 2px 0 10px; color: var(--faint); font-size: 13px; }
section, .warning { margin-bottom: 14px; padding: 14px 16px; border: 1px solid var(--rule); border-radius: 8px;
  background: var(--card); }
.warning { border-left: 5px solid var(--second); }
.row { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(340px, 100%), 1fr)); gap: 0 14px; }
dl { display: flex; flex-wrap: wrap; gap: 8px 40px; margin: 0; }
dt { color: var(--faint); font-size: 13px; }
dd { margin: 0; font-size: 21px; font-weight: 600; }
.tiles { display: grid; grid-template-columns: repeat(auto-fill, minmax(128px, 1fr)); gap: 10px 14px; }
.pairs { grid-template-columns: repeat(auto-fill, minmax(210px, 1fr)); }
.few { grid-template-columns: repeat(auto-fill, minmax(170px, 1fr)); }
.spectra { grid-template-columns: repeat(auto-fill, minmax(256px, 1fr)); }
.fields { grid-template-columns: repeat(auto-fit, minmax(min(480px, 100%), 1fr)); }
.fields img { aspect-ratio: auto; max-height: 90vh; }
figure { margin: 0; }
figure div { display: flex; gap: 2px; }
img { flex: 1; width: 0; border-radius: 3px; aspect-ratio: 1; object-fit: contain; }
.good img { outline: 3px solid var(--accent); outline-offset: -2px; }
figcaption { color: var(--faint); font-size: 12px; }
figcaption b { margin-right: 4px; color: var(--ink); }
svg { display: block; width: 100%; max-width: 560px; }
svg text { fill: var(--faint); font-size: 10px; }
svg line { stroke: var(--rule); }
svg rect, svg circle { fill: var(--accent); }
svg polyline { fill: none; stroke: var(--accent); stroke-width: 1.5; stroke-linejoin: round; }
svg .marked { fill: var(--second); }
table { width: 100%; border-collapse: collapse; font-size: 14px; }
td { padding: 4px 0; border-top: 1px solid var(--rule); }
td + td { padding-left: 12px; text-align: right; white-space: nowrap; }
td div { height: 10px; border-radius: 2px; background: var(--accent); }
.bar { width: 25%; }
pre { margin: 8px 0; padding: 10px; border-radius: 6px; background: var(--page); white-space: pre-wrap; }
ul { margin: 0; padding-left: 18px; color: var(--faint); font-size: 13px; }
)";

std::string base64(std::string_view bytes) {
  using namespace boost::archive::iterators;
  using Digits = base64_from_binary<transform_width<const char*, 6, 8>>;
  std::string text(Digits(bytes.data()), Digits(bytes.data() + bytes.size()));
  return text.append((3 - bytes.size() % 3) % 3, '=');
}

}  // namespace

std::string html_text(std::string_view text) {
  std::string html;
  for (const char c : spelt_out(text)) {
    const bool is_markup = std::string_view("<>&\"'").find(c) != std::string_view::npos;
    html += is_markup ? fmt::format("&#{:d};", c) : std::string(1, c);
  }
  return html;
}

std::string html_image(const Canvas& picture, std::string_view description) {
  return fmt::format(R"(<img alt="{0}" title="{0}" src="data:image/png;base64,{1}">)", html_text(description),
                     base64(picture.png()));
}

std::string html_page(std::string_view title, std::string_view body) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title>
<style>{1}</style>
<h1>{0}</h1>
{2}</html>
)",
                     html_text(title), style_sheet, body);
}

}  // namespace imgcache::jobs
