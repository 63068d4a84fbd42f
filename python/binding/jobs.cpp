// A job takes its own keywords and the common ones, which imgcache/jobs.py gives their defaults.

#include <nanobind/stl/pair.h>

#include <imgcache/cache/named_counters.hpp>
#include <imgcache/jobs.hpp>
#include <map>
#include <mutex>

#include "binding.hpp"

namespace imgcache::python {
namespace {

/// Keeps a job's warnings, which any thread may give, until Python takes them.
class JobWarnings {
 public:
  void add(const JobMessage& message) {
    const std::lock_guard lock(mutex_);
    if (message.kind != JobMessage::Kind::info) lines_.push_back(message.text);
  }
  std::vector<std::string> take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(lines_, {});
  }

 private:
  std::mutex mutex_;
  std::vector<std::string> lines_;
};

RunOptions read_run_options(const nb::kwargs& keywords) {
  RunOptions options{.open = read_open_options(keywords),
                     .write = read_write_options(keywords),
                     .boxes = read_box_options(keywords)};
  read(keywords, "same_type", options.same_type);
  read(keywords, "device", options.device);
  read(keywords, "gpu_memory", options.gpu_memory);
  read(keywords, "slots", options.slots);
  read(keywords, "policy", options.policy);
  read(keywords, "host_memory", options.host_memory);
  read(keywords, "spill_dir", options.spill_dir);
  read(keywords, "threads", options.threads);
  read(keywords, "first", options.images.first);
  read(keywords, "last", options.images.last);
  read(keywords, "resume", options.resume);
  read(keywords, "stats", options.stats);
  read(keywords, "each", options.each);
  read(keywords, "update", options.update);
  read(keywords, "dry_run", options.dry_run);
  options.on_input = [callback = nb::handle(keywords["on_input"])](const InputResult& result) {
    const nb::gil_scoped_acquire held;
    callback(to_json(result));
  };
  return options;
}

nb::tuple unpack_summary(const JobSummary& summary) {
  nb::dict counters;
  for (const auto& [name, value] : named_counters(summary.counters)) counters[name] = value;
  nb::dict failures;
  failures["blank"] = summary.failures.blank;
  failures["not_finite"] = summary.failures.not_finite;
  failures["unreadable"] = summary.failures.unreadable;
  nb::dict phases;
  for (const JobSummary::Phase& phase : summary.phases) phases[phase.name.c_str()] = phase.seconds;
  nb::list messages;
  for (const JobMessage& message : summary.messages) messages.append(to_string(message));
  return nb::make_tuple(summary.images, summary.resumed, failures, counters, summary.seconds, phases,
                        messages);
}

/// `progress` is called several times a second, with a total of 0 until that is known.
template <auto read_job>
nb::tuple run_job(nb::handle progress, JobWarnings& warnings, const nb::kwargs& keywords) {
  const auto job = read_job(keywords);
  RunOptions options = read_run_options(keywords);
  options.log = [&](const JobMessage& message) { warnings.add(message); };
  JobSummary summary;
  {
    const WithoutGil released;
    options.progress = [&](const JobProgress& at) {
      released.report(progress, at.done, at.total.value_or(0));
    };
    summary = run(job, options);
  }
  return unpack_summary(summary);
}

/// Most jobs read `inputs` and write `output`.
template <class Job>
Job read_files(const nb::kwargs& keywords) {
  Job job;
  read(keywords, "inputs", job.images);
  read(keywords, "output", job.output);
  return job;
}

AlignJob read_align_job(const nb::kwargs& keywords) {
  AlignJob job{.options = read_align_options(keywords)};
  read(keywords, "inputs", job.particles);
  read(keywords, "references", job.references);
  read(keywords, "output", job.poses);
  read(keywords, "aligned", job.aligned);
  read(keywords, "averages", job.averages);
  read(keywords, "report", job.report);
  read(keywords, "diameter_angstroms", job.diameter_angstroms);
  read(keywords, "top", job.top);
  return job;
}

ClassifyJob read_classify_job(const nb::kwargs& keywords) {
  ClassifyJob job{.options = read_classify_options(keywords)};
  read(keywords, "inputs", job.particles);
  read(keywords, "classes", job.classes);
  read(keywords, "output", job.folder);
  read(keywords, "report", job.report);
  read(keywords, "diameter_angstroms", job.diameter_angstroms);
  return job;
}

TransformJob read_transform_job(const nb::kwargs& keywords) {
  auto job = read_files<TransformJob>(keywords);
  read(keywords, "poses", job.poses);
  read(keywords, "by_position", job.by_position);
  return job;
}

RegisterJob read_register_job(const nb::kwargs& keywords) {
  auto job = read_files<RegisterJob>(keywords);
  read(keywords, "shifts", job.shifts);
  read(keywords, "mean", job.mean);
  read(keywords, "report", job.report);
  read(keywords, "reference", job.reference);
  read(keywords, "reference_frame", job.reference_frame);
  read(keywords, "channel", job.channel);
  read(keywords, "crop", job.crop);
  read(keywords, "patches", job.patches);
  return job;
}

SelectJob read_select_job(const nb::kwargs& keywords) {
  SelectJob job;
  read(keywords, "poses", job.poses);
  read(keywords, "output", job.output);
  read(keywords, "classes", job.classes);
  read(keywords, "from_", job.from);
  read(keywords, "min_score", job.min_score);
  read(keywords, "particles", job.particles);
  read(keywords, "by_position", job.by_position);
  read(keywords, "references", job.references);
  read(keywords, "keep_poses", job.keep_poses);
  return job;
}

Microscope read_microscope(const nb::kwargs& keywords) {
  Microscope given;
  read(keywords, "pixel_size", given.pixel_size);
  read(keywords, "voltage", given.voltage);
  read(keywords, "spherical_aberration", given.spherical_aberration);
  read(keywords, "amplitude_contrast", given.amplitude_contrast);
  return given;
}

MotionJob read_motion_job(const nb::kwargs& keywords) {
  MotionJob job{.microscope = read_microscope(keywords)};
  read(keywords, "inputs", job.movies);
  read(keywords, "output", job.folder);
  read(keywords, "dose", job.dose);
  read(keywords, "total_dose", job.total_dose);
  read(keywords, "pre_exposure", job.pre_exposure);
  read(keywords, "gain", job.gain);
  read(keywords, "gain_rot", job.gain_use.rotation);
  read(keywords, "gain_flip", job.gain_use.flip);
  read(keywords, "gain_divides", job.gain_use.divides);
  read(keywords, "defects", job.defects);
  read(keywords, "bin", job.bin);
  read(keywords, "local", job.local);
  read(keywords, "unweighted", job.unweighted);
  read(keywords, "spectra", job.spectra);
  return job;
}

CtfJob read_ctf_job(const nb::kwargs& keywords) {
  CtfJob job{.microscope = read_microscope(keywords)};
  read(keywords, "inputs", job.micrographs);
  read(keywords, "output", job.output);
  read(keywords, "report", job.report);
  read(keywords, "min_defocus", job.min_defocus);
  read(keywords, "max_defocus", job.max_defocus);
  read(keywords, "phase_shift", job.phase_shift);
  read(keywords, "spectra", job.spectra);
  return job;
}

MatchJob read_match_job(const nb::kwargs& keywords) {
  auto job = read_files<MatchJob>(keywords);
  read(keywords, "templates", job.templates);
  read(keywords, "report", job.report);
  read(keywords, "maps", job.maps);
  read(keywords, "blobs", job.blobs);
  read_choice(keywords, "method", {"likelihood", "ncc"}, job.method);
  read(keywords, "diameter", job.diameter);
  read(keywords, "diameter_angstroms", job.diameter_angstroms);
  read(keywords, "min_distance", job.min_distance);
  read(keywords, "min_distance_angstroms", job.min_distance_angstroms);
  read(keywords, "pixel_size", job.pixel_size);
  job.contrast = read_contrast(keywords);
  read(keywords, "rotate", job.rotate);
  read(keywords, "step", job.step);
  read(keywords, "threshold", job.threshold);
  read(keywords, "in_plane_step", job.in_plane_step);
  read(keywords, "symmetry", job.symmetry);
  read(keywords, "defocus_range", job.defocus_range);
  read(keywords, "exact", job.exact);
  return job;
}

ExtractJob read_extract_job(const nb::kwargs& keywords) {
  ExtractJob job;
  read(keywords, "inputs", job.picks);
  read(keywords, "output", job.output);
  return job;
}

ProjectJob read_project_job(const nb::kwargs& keywords) {
  ProjectJob job;
  read(keywords, "map", job.map);
  read(keywords, "output", job.output);
  read(keywords, "step", job.step);
  read(keywords, "symmetry", job.symmetry);
  read(keywords, "angles", job.angles);
  read(keywords, "pixel_size", job.pixel_size);
  return job;
}

CcfJob read_ccf_job(const nb::kwargs& keywords) {
  CcfJob job;
  read(keywords, "inputs", job.images);
  read(keywords, "references", job.references);
  read(keywords, "output", job.maps);
  read(keywords, "peaks", job.peaks);
  read(keywords, "matrix", job.matrix);
  read(keywords, "centred", job.options.centred);
  read(keywords, "normalise", job.options.normalise);
  read(keywords, "phase", job.options.phase);
  read(keywords, "linear", job.options.linear);
  read(keywords, "max_shift", job.max_shift);
  read(keywords, "exact", job.exact);
  return job;
}

CcfxJob read_ccfx_job(const nb::kwargs& keywords) {
  auto job = read_files<CcfxJob>(keywords);
  read(keywords, "references", job.references);
  read(keywords, "y0", job.options.y0);
  read(keywords, "y1", job.options.y1);
  read(keywords, "sum", job.options.sum);
  read(keywords, "normalise", job.options.normalise);
  return job;
}

FootprintJob read_footprint_job(const nb::kwargs& keywords) {
  auto job = read_files<FootprintJob>(keywords);
  read(keywords, "circular", job.options.circular);
  read(keywords, "unwrap", job.options.unwrap);
  return job;
}

SimulateJob read_simulate_job(const nb::kwargs& keywords) {
  SimulateJob job;
  read(keywords, "output", job.folder);
  read(keywords, "count", job.count);
  read(keywords, "box", job.options.box);
  read(keywords, "views", job.options.views);
  read(keywords, "snr", job.options.snr);
  read(keywords, "max_shift", job.options.max_shift);
  read(keywords, "seed", job.options.seed);
  read(keywords, "movies", job.movies);
  read(keywords, "size", job.size);
  read(keywords, "frames", job.frames);
  return job;
}

/// Calls Python. With `each`, an exception fails only the input.
template <class Work>
auto in_python(const nb::kwargs& keywords, Work work) {
  const nb::gil_scoped_acquire held;
  try {
    return work();
  } catch (const nb::python_error& error) {
    bool each = false;
    read(keywords, "each", each);
    if (!each || !error.matches(PyExc_Exception)) throw;
    throw Error(
        nb::cast<std::string>(nb::str("{}: {}").format(error.type().attr("__name__"), error.value())));
  }
}

constexpr auto lent = nb::rv_policy::reference;

StackJob read_stack_job(const nb::kwargs& keywords) {
  StackJob job;
  read(keywords, "inputs", job.images);
  read(keywords, "outputs", job.outputs);
  read(keywords, "settings", job.settings);
  job.function = [&keywords](Cache& cache, Context& context, const Stack& images, const std::string& input) {
    return in_python(keywords, [&] {
      std::vector<StackJob::Result> results;
      const nb::object given =
          keywords["function"](nb::cast(&cache, lent), nb::cast(&context, lent), Stack(images), input);
      for (const nb::handle result : given) {
        results.push_back(nb::isinstance<Table>(result) ? StackJob::Result(nb::cast<Table>(result))
                                                        : nb::cast<Stack>(result));
      }
      return results;
    });
  };
  return job;
}

/// The keywords keep the Python functions alive. Each gets the device's cache and context, and the images.
MapJob read_process_job(const nb::kwargs& keywords) {
  auto job = read_files<MapJob>(keywords);
  job.name = "process";
  read(keywords, "mean", job.mean);
  read(keywords, "pixel_size", job.pixel_size);
  read(keywords, "phase_flipped", job.phase_flipped);
  read(keywords, "settings", job.settings);
  const auto caches = std::make_shared<std::map<Context*, Cache*>>();  // guarded by the GIL
  job.prepare = [caches](Cache& cache, Context& context) {
    const nb::gil_scoped_acquire held;
    (*caches)[&context] = &cache;
  };
  const auto calling = [&](const char* name) -> MapJob::Function {
    const nb::handle function = keywords[name];
    if (function.is_none()) return {};
    return [caches, function, &keywords](Context& context, const Stack& batch) {
      return in_python(keywords, [&] {
        return nb::cast<Stack>(
            function(nb::cast(caches->at(&context), lent), nb::cast(&context, lent), Stack(batch)));
      });
    };
  };
  job.function = calling("function");
  job.after_mean = calling("after_mean");
  return job;
}

}  // namespace

void bind_jobs(nb::module_& module) {
  nb::class_<JobWarnings>(module, "JobWarnings").def(nb::init<>()).def("take", &JobWarnings::take);
  module.def("run_job", [](const std::string& name, nb::handle progress, JobWarnings& warnings,
                           const nb::kwargs& keywords) {
    const std::map<std::string, decltype(&run_job<read_align_job>)> jobs = {
        {"align", run_job<read_align_job>},
        {"ccf", run_job<read_ccf_job>},
        {"ccfx", run_job<read_ccfx_job>},
        {"classify", run_job<read_classify_job>},
        {"convert", run_job<read_files<ConvertJob>>},
        {"ctf", run_job<read_ctf_job>},
        {"each", run_job<read_stack_job>},
        {"extract", run_job<read_extract_job>},
        {"footprint", run_job<read_footprint_job>},
        {"match", run_job<read_match_job>},
        {"motion", run_job<read_motion_job>},
        {"process", run_job<read_process_job>},
        {"project", run_job<read_project_job>},
        {"select", run_job<read_select_job>},
        {"show", run_job<read_files<ShowJob>>},
        {"simulate", run_job<read_simulate_job>},
        {"register", run_job<read_register_job>},
        {"transform", run_job<read_transform_job>}};
    return jobs.at(name)(progress, warnings, keywords);
  });
}

}  // namespace imgcache::python
