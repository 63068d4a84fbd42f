#include "core/interruption.hpp"

#include <utility>

namespace imgcache::detail {
namespace {

thread_local const Interruption* latest_interruption = nullptr;

}  // namespace

Interruption::Interruption(std::function<void()> check, std::function<void(const std::string&)> tell)
    : check_(std::move(check)), tell_(std::move(tell)), earlier_(std::exchange(latest_interruption, this)) {}

Interruption::~Interruption() { latest_interruption = earlier_; }

bool Interruption::expected() { return latest_interruption != nullptr; }

void Interruption::check() {
  if (expected()) latest_interruption->check_();
}

void Interruption::tell(const std::string& line) {
  if (expected() && latest_interruption->tell_) latest_interruption->tell_(line);
}

}  // namespace imgcache::detail
