#pragma once

#include <exception>
#include <string>

// A signal becomes an exception at the next safe point, so that destructors remove unfinished outputs.

namespace imgcache::app {

class Interrupted : public std::exception {};

/// From now on SIGINT, SIGTERM, SIGHUP and SIGPIPE are only noted. One that is repeated later still kills.
void defer_interrupts();

void throw_if_interrupted();

/// Remembers, for the last message, that the job can be resumed.
void note_saved_progress(const std::string& checkpoint);
/// What an interrupt has left, for people.
std::string describe_interrupt();

/// Ends the process by the noted signal, as shells expect.
void resume_interrupt();

}  // namespace imgcache::app
