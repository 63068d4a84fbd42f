#include <fmt/core.h>

#include <atomic>
#include <charconv>
#include <cmath>
#include <mutex>

#include "core/eman_ctf.hpp"
#include "io/format_list.hpp"
#include "io/formats/eman_conventions.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/links.hpp"
#include "io/hdf5/pixels.hpp"

namespace imgcache::detail {
namespace {

struct ImageNames {
  std::vector<std::int64_t> numbers;
  bool any_link = false;
};

herr_t collect_number(hid_t /*group*/, const char* name, const H5L_info_t* link, void* found) noexcept {
  std::int64_t number = -1;
  std::from_chars(name, name + std::strlen(name), number);
  if (number < 0 || std::to_string(number) != name) return 0;
  static_cast<ImageNames*>(found)->numbers.push_back(number);
  static_cast<ImageNames*>(found)->any_link |= link->type != H5L_TYPE_HARD;
  return 0;
}

/// From the links alone, because opening each image would be slow and "imageid_max" hides the gaps.
ImageNames image_names(hid_t images) {
  ImageNames names;
  checked(H5Literate(images, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect_number, &names));
  if (names.numbers.empty()) throw Error("has no images");
  std::ranges::sort(names.numbers);
  return names;
}

/// How integers of few bits map back to the values that they were made from.
struct Quantisation {
  float top_level = 1;
  float minimum = 0;
  float maximum = 1;

  void undo(PixelPointer pixels, std::int64_t count) const {
    for (float& pixel : std::span(pixels.floats(), count))
      pixel = pixel / top_level * (maximum - minimum) + minimum;
  }
};

std::optional<Quantisation> read_quantisation(hid_t group) {
  const auto bits = read_number(group, "EMAN.stored_renderbits");
  if (!bits || *bits < 1) return std::nullopt;
  const auto minimum = read_number(group, "EMAN.stored_rendermin");
  const auto maximum = read_number(group, "EMAN.stored_rendermax");
  if (!minimum || !maximum) throw Error("a bit-reduced image lacks stored_rendermin or stored_rendermax");
  return Quantisation{static_cast<float>(std::exp2(*bits) - 1), static_cast<float>(*minimum),
                      static_cast<float>(*maximum)};
}

struct StoredImage {
  Hdf5Pixels pixels;
  Shape shape;
  std::optional<Quantisation> quantisation;

  PixelType type() const { return quantisation ? PixelType::float32 : pixels.kept_type(); }
};

/// Where an image's pixels lie, so that reading them needs neither HDF5 nor its lock.
struct ImagePlace {
  enum class Kind : std::uint64_t { unknown, floats, encoded, through_library };

  std::uint64_t offset : 62;
  Kind kind : 2;
};

/// How the pixels at an ImagePlace are stored, unless as plain floats.
struct ImageCoding {
  ChunkRuns chunks;  ///< none unless they are deflated
  NumberType type;
  std::optional<Quantisation> quantisation;
};

class EmanReader final : public Reader {
 public:
  /// Needs the lock.
  explicit EmanReader(std::unique_ptr<Hdf5Input> input)
      : input_(std::move(input)), images_(H5Gopen2(input_->id(), eman::images_group, H5P_DEFAULT)) {
    ImageNames names = image_names(images_);
    numbers_ = std::move(names.numbers);
    locations_ = std::vector<std::atomic<ImagePlace>>(numbers_.size());
    // Every look-up needs the names of all images, which EMAN2 stores as one entry of this cache.
    constexpr std::int64_t bytes_per_name = 16;
    limit_metadata_cache(input_->id(), eman::metadata_cache_bytes + bytes_per_name * std::ssize(numbers_));

    const StoredImage first = open_image(0);
    first.pixels.check_stored_share();
    worth_locating_ = first.pixels.offset() || !first.pixels.chunk_runs().runs.empty();
    type_ = first.type();
    const Header first_header = header(0);
    info_ = {"eman-hdf", to_string(first.pixels.type()), std::ssize(numbers_), first.shape,
             first_header.pixel_size()};
    open_matching_image(info_.count - 1);
    find_linked_files(names.any_link);
    if (numbers_.back() >= info_.count) {
      info_.notes.push_back(fmt::format("the images' numbers have gaps, and run from {} to {}",
                                        numbers_.front(), numbers_.back()));
    }
    if (named_correction_ != CtfCorrection::none && first_header.contains(ctf_key)) {
      info_.notes.push_back(
          fmt::format("its name is EMAN2's for {} particles, so they are taken as such",
                      named_correction_ == CtfCorrection::corrected ? "CTF-corrected" : "phase-flipped"));
    }
    if (const auto* complex = first_header.find<std::int64_t>("is_complex");
        complex != nullptr && *complex != 0) {
      info_.notes.emplace_back(
          "the header marks a Fourier image, whose stored numbers are read as real pixels");
    }
  }

  const FileInfo& info() const override { return info_; }
  std::int64_t index(std::int64_t position) const override { return numbers_[position]; }

  std::vector<std::string> linked_files() const override { return linked_files_; }

  /// Each image has a type of its own, so all are opened if the first is narrow.
  PixelType type() const override {
    std::call_once(type_is_checked_, [&] {
      for (std::int64_t position = 1; position < info_.count && type_ != PixelType::float32; ++position) {
        const Hdf5Lock lock(input_->path());
        if (!locate_one(position, type_)) type_ = PixelType::float32;
      }
    });
    return type_;
  }

  void read(std::int64_t first, std::int64_t count, PixelPointer to) const override {
    for (std::int64_t i = 0; i < count; ++i) {
      if (worth_locating_ && !is_located(first + i)) locate(first + i, count - i);
      read_image(first + i, to + i * info_.shape.size());
    }
  }

  Header header(std::int64_t position) const override {
    Header header;
    with_hdf5(input_->path(), [&] {
      const Hdf5Id group = open_group(position);
      for (const std::string& name : attribute_names(group)) {
        if (!name.starts_with(eman::key_prefix) && !name.starts_with(eman::foreign_key_prefix)) continue;
        if (auto value = read_attribute(group, name))
          header.set(name.substr(name.find('.') + 1), std::move(*value));
      }
    });
    complete_ctf(header, named_correction_);
    header.set(bottom_up_key, true);
    return header;
  }

  Header optics(std::int64_t position) const override {
    Header header;
    with_hdf5(input_->path(), [&] {
      const Hdf5Id group = open_group(position);
      for (const char* key : {"apix_x", ctf_key, contrast_key, flipped_key, premultiplied_key, corrected_key,
                              offset_key, angstrom_offset_key}) {
        if (auto value = read_attribute(group, std::string(eman::key_prefix) + key))
          header.set(key, std::move(*value));
      }
    });
    complete_ctf(header, named_correction_);
    return header;
  }

 private:
  std::string dataset_name(std::int64_t position) const {
    return fmt::format("{}/{}/{}", eman::images_group, numbers_[position], eman::pixels_dataset);
  }

  /// Looking at every image is slow, so it is done only on a sign that there are such files.
  void find_linked_files(bool any_link) {
    links_.follow(borrow(*input_), dataset_name(0));
    links_.follow(borrow(*input_), dataset_name(info_.count - 1));
    if (!any_link && links_.files().empty()) return;
    for (std::int64_t position = 0; position < info_.count; ++position) {
      try {
        links_.follow(borrow(*input_), dataset_name(position));
        open_image(position);
      } catch (const Error&) {
        // Whoever reads this image meets the error again.
      }
    }
    linked_files_ = links_.files();
  }

  Hdf5Id open_group(std::int64_t position) const {
    return Hdf5Id(H5Gopen2(images_, std::to_string(numbers_[position]).c_str(), H5P_DEFAULT));
  }

  StoredImage open_image(std::int64_t position) const {
    const std::int64_t number = numbers_[position];
    const hid_t found =
        H5Dopen2(images_, fmt::format("{}/{}", number, eman::pixels_dataset).c_str(), H5P_DEFAULT);
    if (found < 0) {
      std::string cause;
      try {
        links_.follow(borrow(*input_), dataset_name(position));
      } catch (const Error& error) {
        cause = fmt::format(" ({})", error.what());
      }
      throw Error(fmt::format("the pixels of image {} are missing or damaged{}", number, cause));
    }
    Hdf5Id dataset(found);
    if (!is_numeric(dataset)) throw Error(fmt::format("the pixels of image {} are not numbers", number));
    StoredImage image{Hdf5Pixels(*input_, std::move(dataset), links_)};

    std::vector<std::int64_t> lengths(image.pixels.lengths().rbegin(), image.pixels.lengths().rend());
    if (lengths.empty() || lengths.size() > 3) {
      throw Error(fmt::format("image {} has {} dimensions", number, lengths.size()));
    }
    lengths.resize(3, 1);
    image.shape = {lengths[0], lengths[1], lengths[2]};
    if (image.pixels.type().kind != NumberType::Kind::floating) {
      image.quantisation = read_quantisation(open_group(position));
    }
    return image;
  }

  StoredImage open_matching_image(std::int64_t position) const {
    StoredImage image = open_image(position);
    if (image.shape != info_.shape) {
      throw Error(fmt::format("images differ in shape: image {} is {}, but image {} is {}", numbers_[0],
                              to_string(info_.shape), numbers_[position], to_string(image.shape)));
    }
    return image;
  }

  bool is_located(std::int64_t position) const {
    return locations_[position].load().kind != ImagePlace::Kind::unknown;
  }

  /// Opening the datasets is the slow part, and only one thread can. Handing the lock from core to core would
  /// make it slower still, so a read that looks like part of a sweep also serves those that follow it.
  void locate(std::int64_t first, std::int64_t count) const {
    constexpr std::int64_t shortest_run = 4;
    constexpr std::int64_t ahead = 128;
    const std::int64_t end = std::min(first + (count < shortest_run ? count : ahead), info_.count);
    const Hdf5Lock lock(input_->path());
    for (std::int64_t position = first; position < end && !is_located(position); ++position)
      locate_one(position, PixelType::float32);
  }

  /// False if it can be opened, and is kept in another type than this. Needs the lock.
  bool locate_one(std::int64_t position, PixelType type) const {
    try {
      const StoredImage image = open_matching_image(position);
      if (!is_located(position)) locations_[position] = location_of(position, image);
      return image.type() == type;
    } catch (const Error&) {
      // Whoever reads this image meets the error again.
      locations_[position] = ImagePlace{0, ImagePlace::Kind::through_library};
      return true;
    }
  }

  ImagePlace location_of(std::int64_t position, const StoredImage& image) const {
    const NumberType type = image.pixels.type();
    const auto offset = image.pixels.offset();
    const auto start = static_cast<std::uint64_t>(offset.value_or(0));
    if (offset && type == NumberType()) return ImagePlace{start, ImagePlace::Kind::floats};
    ChunkRuns chunks = image.pixels.chunk_runs();
    if (!offset && chunks.runs.empty()) return ImagePlace{0, ImagePlace::Kind::through_library};
    if (encodings_.empty()) encodings_.resize(info_.count);
    encodings_[position] = {std::move(chunks), type, image.quantisation};
    return ImagePlace{start, ImagePlace::Kind::encoded};
  }

  void read_image(std::int64_t position, PixelPointer to) const {
    const ImagePlace location = locations_[position];
    const auto offset = static_cast<std::int64_t>(location.offset);
    if (location.kind == ImagePlace::Kind::floats)
      return read_pixels(input_->file(), offset, NumberType(), to, info_.shape.size());
    if (location.kind == ImagePlace::Kind::encoded && read_encoded(position, offset, to)) return;

    const StoredImage image = with_hdf5(input_->path(), [&] { return open_matching_image(position); });
    if (to.type != PixelType::float32 && to.type != image.type())
      throw FileError(input_->path(), "has changed since it was opened");
    image.pixels.read(ArrayPart::whole(image.pixels.lengths(), to));
    if (image.quantisation) image.quantisation->undo(to, info_.shape.size());
  }

  /// False for damaged chunks, of which the slower way can tell more.
  bool read_encoded(std::int64_t position, std::int64_t offset, PixelPointer to) const {
    const auto& [chunks, type, quantisation] = encodings_[position];
    if (chunks.runs.empty()) {
      read_pixels(input_->file(), offset, type, to, info_.shape.size());
    } else if (!read_chunks(input_->file(), chunks, type, to, info_.shape.size())) {
      return false;
    }
    if (quantisation) quantisation->undo(to, info_.shape.size());
    return true;
  }

  std::unique_ptr<Hdf5Input> input_;
  CtfCorrection named_correction_ = correction_named_by(input_->path());
  mutable Hdf5Links links_;  // guarded by HDF5's lock
  std::vector<std::string> linked_files_;
  Hdf5Id images_;
  std::vector<std::int64_t> numbers_;
  bool worth_locating_ = false;  ///< going by the first image
  // Written under HDF5's lock, once for each image: first its encoding, if it needs one, then its location.
  mutable std::vector<std::atomic<ImagePlace>> locations_;
  mutable std::vector<ImageCoding> encodings_;
  mutable std::once_flag type_is_checked_;
  mutable PixelType type_ = PixelType::float32;
  FileInfo info_;
};

}  // namespace

bool is_eman(const Hdf5Input& input) {
  return with_hdf5(input.path(), [&] {
    return H5Lexists(input.id(), eman::images_group, H5P_DEFAULT) > 0 &&
           H5Iget_type(Hdf5Id(H5Oopen(input.id(), eman::images_group, H5P_DEFAULT))) == H5I_GROUP;
  });
}

std::unique_ptr<Reader> open_eman_reader(std::unique_ptr<Hdf5Input> input) {
  const std::string path = input->path();
  return with_hdf5(path, [&] { return std::make_unique<EmanReader>(std::move(input)); });
}

}  // namespace imgcache::detail
