#include <fmt/core.h>

#include <exception>
#include <imgcache/core/error.hpp>
#include <new>
#include <string_view>

#include "commands.hpp"
#include "support/interrupt.hpp"
#include "support/messages.hpp"

int main(int argc, char** argv) {
  using namespace imgcache::app;
  constexpr int failure = 1;
  constexpr int wrong_usage = 2;
  try {
    run_command_line(argc, argv,
                     {info_command(), convert_command(), ccf_command(), ccfx_command(), footprint_command(),
                      align_command(), classify_command(), transform_command(), select_command(),
                      simulate_command(), devices_command(), bench_command()});
    return 0;
  } catch (const Interrupted&) {
    tell("interrupted; nothing was written");
    resume_interrupt();
  } catch (const UsageError& error) {
    tell_error(error.what());
    return wrong_usage;
  } catch (const imgcache::CacheFull& error) {
    const bool of_host = std::string_view(error.what()).find("host budget") != std::string_view::npos;
    tell_error(
        fmt::format("{} (raise {})", error.what(), of_host ? "--host-memory" : "--gpu-memory or --slots"));
  } catch (const imgcache::OutOfMemory& error) {
    tell_error(
        fmt::format("{} (free some of the device's memory, or choose another --device)", error.what()));
  } catch (const std::bad_alloc&) {
    tell_error("the host is out of memory (lower --host-memory)");
  } catch (const std::exception& error) {
    tell_error(error.what());
  }
  return failure;
}
