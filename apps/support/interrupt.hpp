#pragma once

#include <exception>
#include <string>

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

// What the last message needs to know.

/// The job saves its progress there. What is there already is the job's own if it `resumes`.
void note_checkpoint(const std::string& path, bool resumes);
enum class OutputStage { unnamed, taking_names, named };
void note_output_stage(OutputStage stage);

/// Says what the interrupt has left, unless that has been said. It allocates nothing.
void tell_interrupt();

/// Ends the process by a signal, as shells expect.
void die_by(int signal);
/// By the one that was noted.
void resume_interrupt();

}  // namespace imgcache::app
