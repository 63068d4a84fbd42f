#include "io/wait_listener.hpp"

#include <utility>

namespace imgcache::detail {
namespace {

thread_local const WaitListener* newest_listener = nullptr;

}  // namespace

WaitListener::WaitListener(Callback callback)
    : callback_(std::move(callback)), outer_(std::exchange(newest_listener, this)) {}

WaitListener::~WaitListener() { newest_listener = outer_; }

void WaitListener::notify(const std::string& news) {
  if (newest_listener != nullptr) newest_listener->callback_(news);
}

}  // namespace imgcache::detail
