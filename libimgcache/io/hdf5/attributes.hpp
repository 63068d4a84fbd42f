#pragma once

#include <imgcache/core/header.hpp>
#include <optional>
#include <string>
#include <vector>

#include "io/hdf5/api.hpp"
#include "io/signature.hpp"

// Attributes of any HDF5 object, in EMAN2's encodings. Everything here needs the lock.

namespace imgcache::detail {

std::vector<std::string> attribute_names(hid_t object);

/// Nothing if the attribute is absent or of a type that a Header cannot hold.
std::optional<Attribute> read_attribute(hid_t object, const std::string& name);
/// Nothing unless the attribute is one number.
std::optional<double> read_number(hid_t object, const std::string& name);

/// None unless the attribute is text, or a list of texts.
std::vector<std::string> read_texts(hid_t object, const std::string& name);
/// Those, joined: Imaris stores each character apart.
std::string read_text(hid_t object, const std::string& name);

/// The names of a dataset's axes, as HDF5's dimension scales keep them.
constexpr const char* dimension_labels = "DIMENSION_LABELS";
void write_dimension_labels(hid_t dataset, std::string_view letters);

std::optional<Signature> signature_of_object(hid_t object);

/// Whether write_attribute() stores the value in a form that EMAN2 reads.
bool eman_can_read(const Attribute& value);
/// Reals are stored as float32, and integers as int32 where they fit.
void write_attribute(hid_t object, const std::string& name, const Attribute& value);

}  // namespace imgcache::detail
