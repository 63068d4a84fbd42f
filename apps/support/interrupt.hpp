#pragma once

#include <exception>
#include <imgcache/jobs/run.hpp>

// A signal becomes an exception at the next safe point, so that destructors remove unfinished outputs. Where
// that takes too long, the watchdog ends the process.

namespace imgcache::app {

class Interrupted : public std::exception {};

/// From now on SIGINT, SIGTERM, SIGHUP and SIGPIPE are only noted. One that is repeated later still kills.
void defer_interrupts();

/// Leaves those signals to a thread that was started earlier. A long system call would delay their handler.
void block_interrupts();

bool is_interrupted();
void throw_if_interrupted();

/// For a job's progress. It defers interrupts once there are outputs to remove, throws after one, and notes
/// what the last message needs to know.
void follow_job(const JobProgress& progress);

/// Says what the interrupt has left, unless that has been said. It allocates nothing.
void tell_interrupt();

/// Ends the process by a signal, as shells expect.
void die_by(int signal);
/// By the one that was noted.
void resume_interrupt();

}  // namespace imgcache::app
