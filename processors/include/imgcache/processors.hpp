#pragma once

// Operations on images and stacks, defined in docs/conventions.md. Each runs on its context's device and
// leaves resulting images there. Operands of a wrong shape or domain, or of another cache, throw
// InvalidArgument; a budget too small for one image's work throws CacheFull. Threads may work at
// once, each with its own context.

#include <imgcache/imgcache.hpp>
#include <imgcache/processors/align.hpp>
#include <imgcache/processors/apply_ctf.hpp>
#include <imgcache/processors/average.hpp>
#include <imgcache/processors/best_matches.hpp>
#include <imgcache/processors/classify.hpp>
#include <imgcache/processors/clip.hpp>
#include <imgcache/processors/correlation.hpp>
#include <imgcache/processors/drift.hpp>
#include <imgcache/processors/estimate_ctf.hpp>
#include <imgcache/processors/extract.hpp>
#include <imgcache/processors/fft.hpp>
#include <imgcache/processors/filter.hpp>
#include <imgcache/processors/footprint.hpp>
#include <imgcache/processors/gain.hpp>
#include <imgcache/processors/map_search.hpp>
#include <imgcache/processors/mask.hpp>
#include <imgcache/processors/match.hpp>
#include <imgcache/processors/mean.hpp>
#include <imgcache/processors/motion.hpp>
#include <imgcache/processors/normalise.hpp>
#include <imgcache/processors/peaks.hpp>
#include <imgcache/processors/project.hpp>
#include <imgcache/processors/resample.hpp>
#include <imgcache/processors/rings.hpp>
#include <imgcache/processors/shift.hpp>
#include <imgcache/processors/sums.hpp>
#include <imgcache/processors/transform.hpp>
