#pragma once

#include <cstdint>
#include <imgcache/image/stack.hpp>
#include <string>
#include <vector>

#include "io/file/output_file.hpp"

// Only EMAN HDF has headers for the counts of class averages. For other formats they are in a table beside
// the stack, whose mark holds their checksum.

namespace imgcache::jobs {

class Run;

/// Stacks that differ only in their extension share it.
std::string usual_counts_table(const std::string& averages);

/// Makes a writer put the checksum of the averages' counts into the file's mark.
void tie_to_counts(Stack averages);

/// The table that align writes beside its averages: "a.counts.csv" for "a.mrcs". If that holds the counts of
/// "a.tif" so far, those move to "a.tif.counts.csv".
class CountsOutput {
 public:
  CountsOutput(Run& run, const std::string& averages);

  void write(const Stack& averages, const Stack& references);

 private:
  std::string averages_;
  std::vector<detail::OutputFile*> tables_;
};

/// Of each class average.
struct ClassCounts {
  std::vector<std::int64_t> counts;  ///< of its particles
  std::vector<double> qualities;     ///< empty, as is `good`, unless classify has judged them
  std::vector<bool> good;
};

/// For a file's images, from the table that align or classify wrote for it. Empty if there is none. Throws
/// FileError if a table is there, but is damaged or may be about other images.
ClassCounts read_class_counts(const std::string& averages, std::int64_t images);

}  // namespace imgcache::jobs
