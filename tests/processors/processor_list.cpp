#include "processor_list.hpp"

namespace imgcache::test {
namespace {

using In = const Operands&;

Pixels row(std::initializer_list<double> values) {
  Pixels pixels({std::ssize(values)});
  pixels.values = values;
  return pixels;
}

// A last constant sets the scale of the tolerance, for the other numbers may all be near zero.
Pixels row(float mean) { return row({mean, 1}); }
Pixels row(const Peak& p) { return row({p.dx, p.dy, p.value}); }
Pixels row(const Match& m) { return row({double(m.reference), m.dx, m.dy, m.score, 10}); }
Pixels row(const Alignment& a) {
  return row({double(a.reference), a.pose.alpha, a.pose.tx, a.pose.ty, double(a.pose.mirror), a.score, 360});
}

template <class T>
Result rows(const std::vector<T>& found) {
  return generate(std::ssize(found), [&](int i) { return row(found[i]); });
}

Result inserted(In o) {
  Stack target = clip(o.context, o.images, o.images.shape());
  insert_clip(o.context, target, o.references.slice(0, 1), {5, -3});
  return target;
}

Result transformed(In o) {
  std::vector<Pose> poses;
  for (int i = 0; i < o.images.size(); ++i) poses.push_back({7.0 * o.images.index(i), 1.5, -2});
  return transform(o.context, o.images, poses);
}

/// Each particle has a class of its own, so that there is a result for each.
Result averaged(In o) {
  if (o.images.empty()) return Batch();
  std::vector<Alignment> alignments;
  for (int i = 0; i < o.images.size(); ++i) alignments.push_back({i, {7.0 * o.images.index(i), 1.5, -2}});
  Averager averager(o.context, o.images, o.images.size());
  averager.add(o.images, alignments);
  return averager.averages();
}

/// For a processor that takes one image, or makes one of several.
template <class Process>
Result one_by_one(In o, Process process) {
  return generate(o.images.size(), [&](int i) { return to_pixels(process(o.images[i])); });
}

/// Binned, which keeps the tests of tiny budgets quick. align_test.cpp has those of all detail.
Result aligned(In o, AlignOptions options) {
  options.max_shift = 3;
  options.preprocessing.bin = 3;
  return rows(align(o.context, o.images, o.references, options));
}

}  // namespace

const std::vector<Processor> searches = {
    {"ccf_peaks", [](In o) { return rows(ccf_peaks(o.context, o.images, o.references)); }},
    {"narrow match",
     [](In o) { return rows(ccf_peaks(o.context, o.images, o.references, {.max_shift = 3})); }},
    {"align", [](In o) { return aligned(o, {}); }},
    {"align by footprints", [](In o) { return aligned(o, {.method = AlignMethod::footprint}); }},
    {"exact align", [](In o) { return aligned(o, {.exact = true}); }}};

const std::vector<Processor> processors = {
    {"fft", [](In o) { return fft(o.context, o.images); }},
    {"ifft", [](In o) { return ifft(o.context, fft(o.context, o.images)); }},
    {"clip",
     [](In o) {
       return clip(o.context, o.images, {41, 15});
     }},
    {"insert_clip", inserted},
    {"ccf", [](In o) { return ccf(o.context, o.images, o.references[0], {.centred = true}); }},
    {"ccf of pairs",
     [](In o) {
       return ccf(o.context, o.images, clip(o.context, o.images, {21, 20}));
     }},
    {"ccf by texture", [](In o) { return ccf(o.context, o.images, o.references[0], {.texture = true}); }},
    {"autocorrelation", [](In o) { return ccf(o.context, o.images); }},
    {"ccfx", [](In o) { return ccfx(o.context, o.images, o.references[0], {.y0 = 3}); }},
    {"ccfx of pairs", [](In o) { return ccfx(o.context, o.images, o.images, {.sum = false}); }},
    {"column_sum", [](In o) { return column_sum(o.context, o.images); }},
    {"edge_mean", [](In o) { return rows(edge_mean(o.context, o.images)); }},
    {"unwrap", [](In o) { return unwrap(o.context, o.images); }},
    {"footprint", [](In o) { return footprint(o.context, o.images); }},
    {"circular footprint", [](In o) { return footprint(o.context, o.images, {.circular = true}); }},
    {"transform", transformed},
    {"minus", [](In o) { return minus(o.context, o.references[0], o.images); }},
    {"normalise", [](In o) { return normalise(o.context, o.images, {.diameter = 16}); }},
    {"mask", [](In o) { return mask(o.context, o.images); }},
    {"filter",
     [](In o) { return filter(o.context, o.images, {.lowpass = 4, .whiten = true, .pixel_size = 1}); }},
    {"bin", [](In o) { return bin(o.context, o.images, 2); }},
    {"shift",
     [](In o) {
       return shift(o.context, o.images, {1.5, -2});
     }},
    {"radial_profile", [](In o) { return radial_profile(o.context, o.images); }},
    {"frc", [](In o) { return frc(o.context, o.images, o.references[0]); }},
    {"power_spectrum",
     [](In o) {
       return one_by_one(o, [&](const Image& one) {
         return power_spectrum(o.context, one, {.pixel_size = 1, .size = 16});
       });
     }},
    {"orient_gain",
     [](In o) {
       return one_by_one(o, [&](const Image& one) { return orient_gain(o.context, one, {1, 2}); });
     }},
    {"average", averaged},
    {"find_peak", [](In o) { return rows(find_peak(o.context, o.images, {.centred = true})); }},
    searches[0],
    searches[1],
    searches[2],
    searches[3],
    searches[4]};

}  // namespace imgcache::test
