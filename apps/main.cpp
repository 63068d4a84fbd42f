#include <fmt/core.h>
#include <hdf5.h>
#include <malloc.h>

#include <algorithm>
#include <exception>
#include <imgcache/core/bytes.hpp>
#include <imgcache/core/error.hpp>
#include <imgcache/jobs/watchdog.hpp>
#include <new>
#include <string>
#include <string_view>
#include <system_error>

#include "commands.hpp"
#include "support/interrupt.hpp"
#include "support/messages.hpp"
#include "support/mpi_ranks.hpp"
#include "support/watchdog.hpp"

namespace imgcache::app {
namespace {

int fail(std::string_view cause, int status = 1) {
  tell_error(fmt::format("{}{}", failed_rank(), cause));
  end_other_ranks(status);
  return status;
}

/// Under a limit on the process, the default budgets follow from it, so raising it is the first remedy.
int fail_for_memory(std::string_view cause, std::string_view advice) {
  if (!memory_left_under_limit()) return fail(fmt::format("{} ({})", cause, advice));
  return fail(fmt::format("memory is short: {} (raise ulimit -v or -d{})", cause,
                          advice.starts_with("raise") ? fmt::format(", or {}", advice) : ""));
}

void prepare_process() {
  // Each arena of malloc's takes 64 MiB of the limit, however little of it is used.
  if (const auto room = memory_left_under_limit())
    mallopt(M_ARENA_MAX, static_cast<int>(std::clamp<std::int64_t>(*room / 1_GiB, 1, 256)));
  H5dont_atexit();  // a damaged file can leave HDF5 unable to clean up
  start_watchdog();
}

}  // namespace
}  // namespace imgcache::app

int main(int argc, char** argv) {
  using namespace imgcache::app;
  constexpr int wrong_usage = 2;
  try {
    prepare_process();
    run_command_line(
        argc, argv,
        {info_command(),     show_command(),      convert_command(),  process_command(),  ccf_command(),
         ccfx_command(),     footprint_command(), motion_command(),   ctf_command(),      match_command(),
         extract_command(),  project_command(),   align_command(),    classify_command(), transform_command(),
         register_command(), select_command(),    simulate_command(), devices_command(),  bench_command()});
    return 0;
  } catch (const Interrupted&) {
    tell_interrupt();
    end_other_ranks(1);
    resume_interrupt();
    return 1;
  } catch (const imgcache::UsageError& error) {
    return fail(error.what(), wrong_usage);
  } catch (const imgcache::CacheFull& error) {
    const bool of_host = error.budget() == imgcache::CacheFull::Budget::host;
    return fail_for_memory(error.what(), of_host ? "raise --host-memory" : "raise --gpu-memory or --slots");
  } catch (const imgcache::OutOfMemory& error) {
    return fail_for_memory(error.what(), "free some of the device's memory, or choose another --device");
  } catch (const std::bad_alloc&) {
    return fail_for_memory("the host is out of memory", "lower --host-memory");
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::resource_unavailable_try_again) return fail(error.what());
    return fail("cannot start a thread: memory is short, or there are too many (see ulimit -v and -u)");
  } catch (const std::exception& error) {
    return fail(error.what());
  }
}
