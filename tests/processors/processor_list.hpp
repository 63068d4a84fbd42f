#pragma once

#include <functional>
#include <variant>

#include "fixture.hpp"

namespace imgcache::test {

/// Images, or a row of numbers for each input.
using Result = std::variant<Stack, Batch>;

struct Operands {
  Context& context;
  Stack images;
  Stack references;
};

/// A call of one processor with fixed options, on 2D images.
struct Processor {
  const char* name;
  std::function<Result(const Operands&)> run;

  Batch operator()(Context& context, const Stack& images, const Stack& references) const {
    const Result result = run({context, images, references});
    return result.index() == 0 ? to_batch(std::get<Stack>(result)) : std::get<Batch>(result);
  }
};

extern const std::vector<Processor> processors;
/// Those that try all of the references.
extern const std::vector<Processor> searches;

}  // namespace imgcache::test
