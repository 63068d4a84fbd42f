#pragma once

// Images, the cache, files and tables. Correlation and alignment are in <imgcache/processors.hpp>.
// Each header says what its calls throw, and which threads may make them.

#include <imgcache/cache/cache.hpp>
#include <imgcache/cache/named_counters.hpp>
#include <imgcache/core/bytes.hpp>
#include <imgcache/core/error.hpp>
#include <imgcache/core/header.hpp>
#include <imgcache/core/pose.hpp>
#include <imgcache/core/shape.hpp>
#include <imgcache/device/device.hpp>
#include <imgcache/device/page_lock.hpp>
#include <imgcache/device/stream.hpp>
#include <imgcache/image/arithmetic.hpp>
#include <imgcache/image/context.hpp>
#include <imgcache/image/copy.hpp>
#include <imgcache/image/epoch.hpp>
#include <imgcache/image/external.hpp>
#include <imgcache/image/image.hpp>
#include <imgcache/image/map_pixels.hpp>
#include <imgcache/image/select.hpp>
#include <imgcache/image/stack.hpp>
#include <imgcache/io/files.hpp>
#include <imgcache/io/stack_file.hpp>
#include <imgcache/tables/images.hpp>
#include <imgcache/tables/table.hpp>
