#pragma once

namespace imgcache::app {

/// Ends the process, with its cause and without unfinished files, where no exception can: when an interrupt
/// finds no safe point, when a damaged file crashes its parser or makes it loop, and when a library aborts
/// for lack of memory. Call it before any thread starts.
void start_watchdog();

}  // namespace imgcache::app
