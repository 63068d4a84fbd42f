#pragma once

#include <imgcache/image/context.hpp>
#include <optional>
#include <span>

#include "io/list_writer.hpp"

namespace imgcache::app {

/// The particles moved by their poses. Each header has the pose, and a CTF whose astigmatism has turned with
/// the pixels. A particle without a pose stays as it is.
Stack apply_poses(Context& context, const Stack& particles, std::span<const std::optional<Pose>> poses,
                  const detail::HeaderOverrides& overrides = {});

}  // namespace imgcache::app
