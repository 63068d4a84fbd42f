#include "cache/interruption.hpp"

#include <utility>

namespace imgcache::detail {
namespace {

thread_local const Interruption* latest_interruption = nullptr;

}  // namespace

Interruption::Interruption(std::function<void()> check)
    : check_(std::move(check)), earlier_(std::exchange(latest_interruption, this)) {}

Interruption::~Interruption() { latest_interruption = earlier_; }

bool Interruption::expected() { return latest_interruption != nullptr; }

void Interruption::check() {
  if (expected()) latest_interruption->check_();
}

}  // namespace imgcache::detail
