#include "io/hdf5/chunk_finder.hpp"

#include <algorithm>

namespace imgcache::detail {

ChunkFinder::ChunkFinder(const InputFile& file) : Hdf5Storage(file.path()), file_(file) {
  if (const hid_t opened = H5Fopen(path().c_str(), H5F_ACC_RDONLY, access_properties()); opened >= 0)
    id_ = Hdf5Id(opened);
}

Hdf5Id ChunkFinder::open_again(hid_t dataset) const {
  const hid_t opened = id_.is_valid() ? H5Dopen2(id_, name_of_object(dataset).c_str(), H5P_DEFAULT) : -1;
  if (opened < 0) return {};
  Hdf5Id again(opened);
  return address_of_object(again) == address_of_object(dataset) ? std::move(again) : Hdf5Id();
}

ChunkPlace ChunkFinder::find(hid_t opened_again, const std::vector<hsize_t>& corner) {
  ChunkPlace place;
  std::byte untouched{};
  wanted_ = &place;
#if H5_VERSION_GE(2, 0, 0)
  std::size_t room = UINT32_MAX;
  const herr_t status =
      H5Dread_chunk2(opened_again, H5P_DEFAULT, corner.data(), &place.skipped_filters, &untouched, &room);
#else
  const herr_t status =
      H5Dread_chunk(opened_again, H5P_DEFAULT, corner.data(), &place.skipped_filters, &untouched);
#endif
  wanted_ = nullptr;
  return status >= 0 && !has_failed() ? place : ChunkPlace();
}

void ChunkFinder::read_at(std::int64_t offset, std::span<std::byte> bytes) const {
  std::ranges::fill(bytes, std::byte{0});
  file_.read_at(offset, bytes.first(std::clamp<std::int64_t>(file_.size() - offset, 0, std::ssize(bytes))));
}

void ChunkFinder::read_raw_data(std::int64_t offset, std::span<std::byte> bytes) {
  if (wanted_ == nullptr) return read_at(offset, bytes);
  wanted_->offset = offset;
  wanted_->bytes = std::in_range<std::uint32_t>(bytes.size()) ? bytes.size() : 0;
}

}  // namespace imgcache::detail
