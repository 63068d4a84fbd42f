#include <imgcache/processors.hpp>
#include <memory>
#include <sstream>

#include "commands.hpp"
#include "support/optics_flags.hpp"

namespace imgcache::app {
namespace {

using Operation = MapJob::Function;

/// A flag that adds an operation, which `make` gives for the flag's value.
struct OperationFlag {
  const char* name;
  const char* value;
  const char* help;
  Operation (*make)(const std::string& value);
  const char* choices = "";
};

/// Calls a processor with these options.
template <class Options>
Operation with(Stack (*processor)(Context&, const Stack&, Options), const std::decay_t<Options>& options) {
  return [=](Context& context, const Stack& images) { return processor(context, images, options); };
}

std::int64_t parse_size(const std::string& text) { return parse_integer(text, 1, 1 << 20); }

MaskOptions parse_mask(const std::string& text) {
  const Diameter diameter = parse_diameter(text);
  return {.diameter = diameter.length, .angstroms = diameter.angstroms};
}

CtfOperation parse_ctf_operation(const std::string& name) {
  if (name == "flip") return CtfOperation::flip;
  if (name == "multiply") return CtfOperation::multiply;
  throw InvalidArgument("'" + name + "' is not an operation; there are: flip, multiply");
}

float parse_value(const std::string& text) { return static_cast<float>(parse_number(text, -3e38, 3e38)); }

Shift parse_shift(const std::string& text) {
  std::vector<double> parts;
  std::istringstream items(text);
  for (std::string item; std::getline(items, item, ',');) parts.push_back(parse_number(item, -1e9, 1e9));
  if (parts.size() < 2 || parts.size() > 3) throw InvalidArgument("'" + text + "' is not X,Y or X,Y,Z");
  return {parts[0], parts[1], parts.size() > 2 ? parts[2] : 0};
}

Stack clip_to_side(Context& context, const Stack& images, std::int64_t side) {
  const int rank = images.shape().rank();
  return clip(context, images, {side, rank > 1 ? side : 1, rank > 2 ? side : 1});
}

/// The other sides keep their proportions, so that the pixels stay square.
Stack resample_to_width(Context& context, const Stack& images, std::int64_t width) {
  const Shape old = images.shape();
  const auto side = [&](std::int64_t length) {
    return length > 1 ? (2 * length * width + old.nx) / (2 * old.nx) : 1;
  };
  return resample(context, images, {width, side(old.ny), side(old.nz)});
}

Stack scaled(Context& context, const Stack& images, float factor) { return times(context, images, factor); }
Stack raised(Context& context, const Stack& images, float value) { return plus(context, images, value); }

using Text = const std::string&;

const OperationFlag operation_flags[] = {
    {"--normalise", "", "Give each whole image a mean of 0 and a standard deviation of 1",
     [](Text) { return with<const NormaliseOptions&>(normalise, {}); }},
    {"--mask", "D",
     "Multiply by a soft circle or sphere of this diameter, in pixels, or in angstroms as 180A",
     [](Text text) { return with<const MaskOptions&>(mask, parse_mask(text)); }},
    {"--lowpass", "ANGSTROMS", "Remove detail finer than this",
     [](Text text) { return with<const FilterOptions&>(filter, {.lowpass = parse_angstroms(text)}); }},
    {"--highpass", "ANGSTROMS", "Remove detail coarser than this",
     [](Text text) { return with<const FilterOptions&>(filter, {.highpass = parse_angstroms(text)}); }},
    {"--b-factor", "B", "Blur by this many square angstroms, or sharpen if it is negative",
     [](Text text) {
       return with<const FilterOptions&>(filter, {.b_factor = parse_number(text, -1e6, 1e6)});
     }},
    {"--whiten", "", "Give each image the same power at all frequencies",
     [](Text) { return with<const FilterOptions&>(filter, {.whiten = true}); }},
    {"--bin", "N", "Make the pixels N times as large, by Fourier cropping",
     [](Text text) { return with<std::int64_t>(bin, parse_size(text)); }},
    {"--resample", "N", "Give the same field of view a width of N pixels, by Fourier cropping or padding",
     [](Text text) { return with(resample_to_width, parse_size(text)); }},
    {"--clip", "N", "Crop, or pad with zeros, to N pixels a side about the centre",
     [](Text text) { return with(clip_to_side, parse_size(text)); }},
    {"--shift", "X,Y[,Z]", "Move the content by this many pixels, round the edges",
     [](Text text) { return with<const Shift&>(shift, parse_shift(text)); }},
    {"--invert", "", "Multiply by -1", [](Text) { return with(scaled, -1); }},
    {"--scale", "F", "Multiply by a number", [](Text text) { return with(scaled, parse_value(text)); }},
    {"--add", "V", "Add a number", [](Text text) { return with(raised, parse_value(text)); }},
    {"--ctf", "flip|multiply", "Flip the phases by each image's CTF, or multiply by it, unless that was done",
     [](Text text) { return with<CtfOperation>(apply_ctf, parse_ctf_operation(text)); }, "flip multiply"},
    {"--radial-profile", "", "Make each image a row of its means by radius",
     [](Text) -> Operation {
       return [](Context& context, const Stack& images) { return radial_profile(context, images); };
     }},
};

/// Makes `chain` apply `next` after what it does already.
void extend(Operation& chain, const Operation& next) {
  if (!chain) {
    chain = next;
    return;
  }
  chain = [before = chain, next](Context& context, const Stack& images) {
    return next(context, before(context, images));
  };
}

}  // namespace

Command process_command() {
  const auto job = std::make_shared<MapJob>(
      MapJob{.function = [](Context& /*context*/, const Stack& images) { return images; },
             .name = "process",
             .settings = std::vector<std::string>()});
  std::vector<Flag> flags = {arguments("STACK", "The images; several files act as one stack", job->images),
                             output_flag("OUT", "Write the results", job->output)};
  for (const OperationFlag& each : operation_flags) {
    const auto add = [job, each](Text text) {
      extend(job->mean ? job->after_mean : job->function, each.make(text));
      job->settings->emplace_back(each.name);
      if (!text.empty()) job->settings->push_back(text);
    };
    flags.push_back({.names = each.name,
                     .value = each.value,
                     .help = each.help,
                     .set = add,
                     .choices = each.choices,
                     .in_order = true});
  }
  const auto set_mean = [job](Text) {
    job->mean = true;
    job->settings->emplace_back("--mean");
  };
  flags.push_back({.names = "--mean",
                   .value = "",
                   .help = "Average the images; later operations apply to that average",
                   .set = set_mean,
                   .in_order = true});
  flags.push_back(pixel_size_flag(job->pixel_size));
  flags.push_back(phase_flipped_flag(job->phase_flipped));
  return {.name = "process",
          .summary = "Normalise, mask, filter, bin or average images, in the order typed",
          .example = "particles.star -o small.hdf --ctf flip --bin 2 --normalise --mask 180A",
          .flags = std::move(flags),
          .action = running(job),
          .traits = {.reads = true, .writes = true, .computes = true, .shares = true, .takes_picks = true}};
}

}  // namespace imgcache::app
