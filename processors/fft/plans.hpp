#pragma once

#include <list>
#include <memory>

#include "image/step.hpp"

namespace imgcache::detail {

/// A batch of real transforms, neither of which scales. The inverse destroys its input.
struct FftKind {
  Shape shape;
  std::int64_t count = 0;
  bool inverse = false;
  /// For some odd widths cuFFT packs two images into one complex image. That halves the work, but a NaN, or
  /// the rounding of far larger values, passes from one to the other.
  bool may_mix = false;

  bool operator==(const FftKind&) const = default;
};

class FftPlan {
 public:
  virtual ~FftPlan() = default;
  virtual std::int64_t work_bytes() const { return 0; }
  virtual bool mixes() const { return false; }
  virtual void run(const Executor& executor, void* in, void* out, std::int64_t count, void* work) const = 0;
};

/// Serves any count.
std::shared_ptr<FftPlan> make_fftw_plan(const FftKind& kind);
/// Null unless one block of the device holds an image, and its sides are odd. It too serves any count.
std::shared_ptr<FftPlan> make_odd_plan(const FftKind& kind, const Executor& executor);
std::shared_ptr<FftPlan> make_cufft_plan(const FftKind& kind, Queue& queue);

/// The plans that one context used last. They belong to its stream, and so never cross devices.
class FftPlans {
 public:
  static constexpr std::size_t capacity = 48;

  std::shared_ptr<FftPlan> get(const Executor& executor, FftKind kind);
  std::size_t size() const { return plans_.size(); }

 private:
  std::list<std::pair<FftKind, std::shared_ptr<FftPlan>>> plans_;  ///< latest first
};

/// A step's transform, with its work area in the step's scratch. Memory must be aligned to 8 bytes.
class Fft {
 public:
  bool mixes() const { return plan_->mixes(); }

 protected:
  Fft(Step& step, const FftKind& kind);
  void run(void* in, void* out) const;

 private:
  const Step& step_;
  std::int64_t count_;
  std::shared_ptr<FftPlan> plan_;
  Step::Ref<char> work_;
};

struct ForwardFft : Fft {
  ForwardFft(Step& step, Shape shape, std::int64_t count, bool may_mix = false)
      : Fft(step, {shape, count, false, may_mix}) {}
  void operator()(const float* images, Complex* spectra) const { run(const_cast<float*>(images), spectra); }
};

struct InverseFft : Fft {
  InverseFft(Step& step, Shape shape, std::int64_t count, bool may_mix = false)
      : Fft(step, {shape, count, true, may_mix}) {}
  /// Destroys the spectra.
  void operator()(Complex* spectra, float* images) const { run(spectra, images); }
};

/// What one spectrum takes; about what its work area takes too.
constexpr std::int64_t spectrum_bytes(Shape shape) {
  return bytes_of<float>(stored_shape(shape, Domain::fourier).size());
}

}  // namespace imgcache::detail
