#include <fmt/core.h>

#include <exception>
#include <imgcache/core/error.hpp>
#include <new>
#include <string>
#include <string_view>

#include "commands.hpp"
#include "crew/mpi_crew.hpp"
#include "support/interrupt.hpp"
#include "support/messages.hpp"

namespace imgcache::app {
namespace {

int fail(std::string_view cause, int status = 1) {
  tell_error(fmt::format("{}{}", failed_rank(), cause));
  end_other_ranks(status);
  return status;
}

}  // namespace
}  // namespace imgcache::app

int main(int argc, char** argv) {
  using namespace imgcache::app;
  constexpr int wrong_usage = 2;
  try {
    run_command_line(argc, argv,
                     {info_command(), show_command(), convert_command(), ccf_command(), ccfx_command(),
                      footprint_command(), align_command(), classify_command(), transform_command(),
                      select_command(), simulate_command(), devices_command(), bench_command()});
    return 0;
  } catch (const Interrupted&) {
    tell(describe_interrupt());
    end_other_ranks(1);
    resume_interrupt();
    return 1;
  } catch (const UsageError& error) {
    return fail(error.what(), wrong_usage);
  } catch (const imgcache::CacheFull& error) {
    const bool of_host = std::string_view(error.what()).find("host budget") != std::string_view::npos;
    return fail(
        fmt::format("{} (raise {})", error.what(), of_host ? "--host-memory" : "--gpu-memory or --slots"));
  } catch (const imgcache::OutOfMemory& error) {
    return fail(
        fmt::format("{} (free some of the device's memory, or choose another --device)", error.what()));
  } catch (const std::bad_alloc&) {
    return fail("the host is out of memory (lower --host-memory)");
  } catch (const std::exception& error) {
    return fail(error.what());
  }
}
