#pragma once

#include <cstdint>
#include <imgcache/core/ctf.hpp>
#include <imgcache/core/error.hpp>
#include <imgcache/core/pose.hpp>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

// Threads may share a header as long as none changes it.

namespace imgcache {

using Attribute = std::variant<bool, std::int64_t, double, std::string, std::vector<std::int64_t>,
                               std::vector<double>, std::vector<std::string>, Transform, Ctf>;

/// An image's typed attributes, under EMAN2's names ("apix_x", "ctf", "xform.align2d"). A plain value.
class Header {
 public:
  void set(std::string key, Attribute value) {
    attributes_.insert_or_assign(std::move(key), std::move(value));
  }
  void erase(const std::string& key) { attributes_.erase(key); }
  bool contains(std::string_view key) const { return attributes_.contains(key); }

  /// The attribute, or null if it is absent or of another type.
  template <class T>
  const T* find(std::string_view key) const {
    auto found = attributes_.find(key);
    return found == attributes_.end() ? nullptr : std::get_if<T>(&found->second);
  }

  /// Throws InvalidArgument if the attribute is absent or of another type.
  template <class T>
  const T& get(std::string_view key) const {
    if (const T* value = find<T>(key)) return *value;
    throw InvalidArgument("the header's attribute '" + std::string(key) +
                          (contains(key) ? "' has another type" : "' is absent"));
  }

  /// In angstroms, from "apix_x"; nothing if that is absent or not positive.
  std::optional<double> pixel_size() const;
  /// Sets "apix_x", "apix_y" and "apix_z".
  void set_pixel_size(double angstroms);

  /// The attribute "ctf": a Ctf, or the string of an EMAN file, for which InvalidArgument is thrown if it is
  /// malformed. It is const so that `header.ctf()->defocus_u = 1`, which would change nothing, does not
  /// compile.
  const std::optional<Ctf> ctf() const;
  /// EMAN2's B factor and curves are kept for output. Throws InvalidArgument for impossible values.
  void set_ctf(const Ctf& ctf);

  auto begin() const { return attributes_.begin(); }
  auto end() const { return attributes_.end(); }
  std::size_t size() const { return attributes_.size(); }
  bool empty() const { return attributes_.empty(); }
  bool operator==(const Header&) const = default;

 private:
  std::map<std::string, Attribute, std::less<>> attributes_;
};

/// The header as EMAN2 has it, with a Ctf spelt as its string and flags.
Header eman_attributes(Header header);

}  // namespace imgcache
