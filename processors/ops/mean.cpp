#include <imgcache/core/error.hpp>
#include <imgcache/processors/mean.hpp>
#include <span>

#include "common/arrays.hpp"
#include "core/checks.hpp"
#include "core/header_keys.hpp"
#include "core/magnification.hpp"
#include "image/batches.hpp"
#include "image/image_state.hpp"
#include "image/require.hpp"
#include "image/stack_state.hpp"
#include "ops/pixel_sums.hpp"

namespace imgcache {
namespace detail {

struct AccumulatorState {
  AccumulatorState(Context& its_context, bool squares_too) : context(its_context), has_squares(squares_too) {}

  void start(const Stack& images) {
    if (has_squares) require_real("variance", images);
    shape = images.shape();
    domain = images.domain();
    const Header first = images.header(0);
    header = basic_header(first);
    if (first.pixel_size()) {
      header.set("apix_y", pixel_size_along(first, 1));
      header.set("apix_z", pixel_size_along(first, 2));
    }
    for (const char* key : origin_keys) {
      if (const auto* origin = first.find<double>(key)) header.set(key, *origin);
    }
    size = stored_shape(shape, domain).size();
    constexpr std::int64_t enough_threads = 1 << 20;
    const std::int64_t wanted =
        context.device().kind() == DeviceKind::cpu ? 1 : std::min<std::int64_t>(enough_threads / size, 256);
    lanes = static_cast<int>(std::max<std::int64_t>(
        std::min(wanted, items_within(context, Share::scratch, bytes_of<double>(2 * size))), 1));
    arrays = {};
    sums = arrays.add<double>(lanes * size);
    squares = arrays.add<double>(has_squares ? lanes * size : 0);
    pivots = arrays.add<float>(has_squares ? size : 0);
    arrays.create(context);
  }

  PixelSums in(const Step::Ref<float>& block) const {
    return {pivots.in(block), sums.in(block), has_squares ? squares.in(block) : nullptr, size, lanes};
  }

  /// With a `result`, these are all the images, and there is one lane.
  void add(std::span<const Piece> pieces, const Piece* result = nullptr, Total total = Total::sum) {
    Step step(context);
    const Piece& target = result != nullptr ? *result : arrays.memory();
    const auto block = count == 0 ? step.overwrite(target) : step.modify(target);
    std::vector<Step::Ref<const float>> operands;
    for (const Piece& piece : pieces) operands.push_back(step.read(piece));
    step.begin();
    SumPass pass{result != nullptr ? PixelSums{.size = size, .lanes = 1} : in(block), count == 0,
                 static_cast<int>(count % lanes)};
    if (result != nullptr) {
      pass.result = block.get();
      pass.total = total;
    }
    std::int64_t added = 0;
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      pass.pieces[i] = operands[i].get();
      pass.counts[i] = static_cast<int>(pieces[i].count);
      added += pieces[i].count;
    }
    add_images(step.executor(), stored_shape(shape, domain), pass);
    count += added;
  }

  /// A chunk holds few large images, so those that are on a GPU already share one pass over the sums.
  std::vector<Piece> resident_run(const Stack& images, std::int64_t first) const {
    std::vector<Piece> run;
    if (context.device().kind() == DeviceKind::cpu) return run;
    const std::int64_t end =
        std::min(images.size(), first + items_within(context, Share::batch, bytes_of<float>(size)));
    for (std::int64_t position = first; position < end && run.size() < SumPass::most_pieces;
         position += run.back().count) {
      Piece piece = piece_of(images, position);
      if (!currency_of(*piece.entry).gpu_rw) break;
      run.push_back(std::move(piece));
    }
    return run;
  }

  /// Starts, or checks the shape. Optics groups are large, so a sample shows whether pixel sizes differ.
  void admit(const Stack& images) {
    if (count == 0) start(images);
    if (images.shape() != shape || images.domain() != domain) {
      throw InvalidArgument("images of " + describe(images.shape(), images.domain()) +
                            " cannot be added to those of " + describe(shape, domain));
    }
    const HeaderSource headers = optics_of(images);
    const std::int64_t samples = headers.optics_vary() ? std::min<std::int64_t>(images.size(), 32) : 1;
    for (std::int64_t i = 0; i < samples && header.pixel_size(); ++i) {
      const auto own = headers(i * (images.size() - 1) / std::max<std::int64_t>(samples - 1, 1)).pixel_size();
      if (own && !about_equal(*own, header.pixel_size().value_or(0))) erase_pixel_size(header);
    }
    if (!header.contains(origin_keys[0])) return;
    const Header last = images.header(images.size() - 1);
    const auto agrees = [&](const char* key) {
      const auto* own = header.find<double>(key);
      const auto* other = last.find<double>(key);
      return own == nullptr || (other != nullptr && *own == *other);
    };
    if (std::ranges::all_of(origin_keys, agrees)) return;
    for (const char* key : origin_keys) header.erase(key);
  }

  void add_all(const Stack& images) {
    std::int64_t position = 0;
    for (std::vector<Piece> run; (run = resident_run(images, position)).size() > 1;) {
      try {
        add(run);
      } catch (const CacheFull&) {
        break;
      }
      for (const Piece& piece : run) position += piece.count;
    }
    // The CPU follows only a few streams of memory at once.
    const std::int64_t limit = context.device().kind() == DeviceKind::cpu ? 8 : images.size();
    for_each_batch(context, images.slice(position, images.size()), nullptr, limit, [&](const Batch& batch) {
      add({&batch.images, 1});
    });
  }

  Image result(Total total) {
    if (count == 0) throw InvalidArgument("a sum, a mean or a variance needs at least one image");
    const Piece piece = new_piece(state_of(context).store, shape, domain, 1);
    Step step(context);
    const auto block = step.modify(arrays.memory());
    const auto out = step.overwrite(piece);
    step.begin();
    write_total(step.executor(), stored_shape(shape, domain), in(block), count, total, out.get());
    return with_header(piece);
  }

  Image result_of(const Stack& images, Total total) {
    if (images.empty()) return result(total);
    admit(images);
    // The sums of a few large images would take longer to store and to read than the images.
    const std::vector<Piece> run = lanes == 1 ? resident_run(images, 0) : std::vector<Piece>();
    std::int64_t resident = 0;
    for (const Piece& piece : run) resident += piece.count;
    if (resident == images.size()) {
      try {
        const Piece piece = new_piece(state_of(context).store, shape, domain, 1);
        add(run, &piece, total);
        return with_header(piece);
      } catch (const CacheFull&) {  // NOLINT(bugprone-empty-catch): too few slots for all at once
      }
    }
    add_all(images);
    return result(total);
  }

  Image with_header(const Piece& piece) const {
    Image image = make_image(piece);
    image.header() = header;
    image.header().set("ptcl_repr", count);
    return image;
  }

  Context& context;
  bool has_squares;
  std::int64_t count = 0;
  Shape shape;
  Domain domain = Domain::real;
  Header header;
  std::int64_t size = 0;
  int lanes = 1;
  Arrays arrays;
  Arrays::Array<double> sums;
  Arrays::Array<double> squares;
  Arrays::Array<float> pivots;
};

}  // namespace detail

using detail::Total;

Accumulator::Accumulator(Context& context, Keeps keeps)
    : state_(std::make_unique<detail::AccumulatorState>(context, keeps != Keeps::sums)) {}
Accumulator::Accumulator(Accumulator&&) noexcept = default;
Accumulator& Accumulator::operator=(Accumulator&&) noexcept = default;
Accumulator::~Accumulator() = default;

void Accumulator::add(const Stack& images) {
  if (images.empty()) return;
  state_->admit(images);
  state_->add_all(images);
}

std::int64_t Accumulator::count() const { return state_->count; }
Image Accumulator::sum() const { return state_->result(Total::sum); }
Image Accumulator::mean() const { return state_->result(Total::mean); }

Image Accumulator::variance() const {
  if (!state_->has_squares) throw InvalidArgument("this accumulator keeps no variance");
  return state_->result(Total::variance);
}

Image sum(Context& context, const Stack& images) {
  return detail::AccumulatorState(context, false).result_of(images, Total::sum);
}

Image mean(Context& context, const Stack& images) {
  return detail::AccumulatorState(context, false).result_of(images, Total::mean);
}

Image variance(Context& context, const Stack& images) {
  return detail::AccumulatorState(context, true).result_of(images, Total::variance);
}

}  // namespace imgcache
