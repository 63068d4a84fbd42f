#include <fmt/format.h>

#include <cmath>
#include <imgcache/core/error.hpp>
#include <imgcache/image/arithmetic.hpp>

#include "image/batches.hpp"
#include "image/require.hpp"
#include "match/scan.hpp"

namespace imgcache {

BestMatches best_matches(Context& context, const Image& image, const Stack& templates,
                         const BestMatchOptions& options) {
  detail::require_real("best_matches", image, 1, 2);
  detail::require_real("best_matches", templates, 1, 2);
  // A maximum would pass over them without a trace.
  if (std::isnan(statistics(context, Stack(image)).front().mean))
    throw InvalidArgument("best_matches: the image has pixels that are not finite");
  std::int64_t position = 0;
  for (const Statistics& one : statistics(context, templates)) {
    if (std::isnan(one.mean))
      throw InvalidArgument(
          fmt::format("best_matches: template {} has pixels that are not finite", position));
    ++position;
  }

  detail::Scan scan(context, image, templates.shape(),
                    options.moments ? detail::Keeps::moments : detail::Keeps::best);
  scan.add(templates);
  BestMatches maps = scan.maps();
  const Header header = detail::basic_header(image.header());
  maps.best.header() = maps.which.header() = header;
  if (options.moments) maps.mean->header() = maps.deviation->header() = header;
  return maps;
}

}  // namespace imgcache
