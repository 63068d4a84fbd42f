#pragma once

#include <cstdint>
#include <filesystem>
#include <imgcache/jobs/particles.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "classes/listed_particles.hpp"
#include "outputs/pose_output.hpp"

namespace imgcache::jobs {

/// The files in the folder of `classify`. Only rank 0 makes them.
class ClassOutputs {
 public:
  /// Opens them, in a folder that is there. The arguments must outlive it.
  ClassOutputs(const ClassifyJob& job, Run& run, const Input& particles);

  /// All that it may write.
  static std::vector<std::string> paths(const std::filesystem::path& folder);

  /// Returns how many particles are selected.
  std::int64_t write(const Classification& result);

 private:
  /// A STAR file under our name, and under the one by which RELION's display knows it.
  class TwinStar final : public detail::TextOutput {
   public:
    TwinStar(detail::TextOutput& ours, detail::TextOutput& relions) : ours_(ours), relions_(relions) {}

    const std::string& path() const override { return ours_.path(); }
    void append(std::string_view bytes) override {
      ours_.append(bytes);
      relions_.append(bytes);
    }

   private:
    detail::TextOutput& ours_;
    detail::TextOutput& relions_;
  };

  struct StarFiles {
    StarFiles(Run& run, const std::filesystem::path& folder, const detail::ListContent& content);

    TwinStar data;
    TwinStar model;
    detail::TextOutput& optimiser;
    PoseOutput particles;
  };

  bool is_own_star(const char* name) const;
  bool has_own_csv_selection() const;
  /// For a file that this run does not write, and that must not pass for one of its own.
  void deal_with_stale(const char* name, bool is_own, std::string_view cause);
  /// With the rows of the particles at these positions.
  void fill(PoseOutput& table, bool is_star, const Classification& result,
            std::span<const std::int64_t> positions) const;
  void write_model(const Classification& result);
  void note_selection(const Classification& result, std::int64_t in_good_classes, std::int64_t selected);

  const ClassifyJob& job_;
  Run& run_;
  const Input& particles_;
  std::filesystem::path folder_;
  StackWriter& averages_;
  detail::OutputFile& summary_;
  std::optional<PoseOutput> poses_;
  std::optional<PoseOutput> selected_;
  std::optional<StarFiles> star_;
  std::vector<ListedParticle> listed_;
};

}  // namespace imgcache::jobs
