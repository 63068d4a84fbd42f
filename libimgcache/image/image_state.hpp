#pragma once

#include <imgcache/image/image.hpp>
#include <mutex>

#include "image/header_source.hpp"
#include "image/piece.hpp"

namespace imgcache::detail {

/// What the handles of one Image share.
class ImageState {
 public:
  /// A view is part of a stack until it is written. `read_header`, if any, is read at 0 on first need.
  ImageState(Piece piece, bool view, HeaderSource read_header = {});

  const Shape shape;
  const Domain domain;

  Piece piece();
  /// Detaches a view.
  Piece piece_for_writing();
  /// A texture holds a whole entry of floats, so a view of any other has a copy, which is renewed with the
  /// chunk.
  Piece piece_for_texture();
  /// That copy; empty if there is none.
  Piece texture_copy();
  Currency currency();
  Header& header();
  /// The present header, without reading it or keeping the pixels alive.
  HeaderSource share_header();
  /// The same for what `part` takes of it, which spares a copy of the rest.
  HeaderSource share_header(Header (*part)(const Header&));

 private:
  std::unique_lock<std::mutex> locked();
  std::uint64_t version() const;

  const Store& store_;  ///< the pieces keep it alive
  std::mutex mutex_;
  Piece piece_;
  bool view_;
  Piece texture_copy_;
  std::uint64_t texture_version_ = 0;
  HeaderSource read_header_;
  Header header_;
};

Image make_image(Piece piece, bool view = false, HeaderSource read_header = {});

}  // namespace imgcache::detail
