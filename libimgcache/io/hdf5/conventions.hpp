#pragma once

#include "io/array/labels.hpp"
#include "io/hdf5/links.hpp"

// What NeXus, Velox, MATLAB, Imaris and Fiji say of their datasets. Everything here needs the lock.

namespace imgcache::detail {

/// Three floats, for z, y and x, as Fiji's HDF5 plugin and ilastik read them.
constexpr const char* element_size_attribute = "element_size_um";
/// The first channel at the first time, at full resolution.
constexpr const char* first_imaris_dataset = "/DataSet/ResolutionLevel 0/TimePoint 0/Channel 0/Data";

/// The member that holds the data of one of NeXus's NXdata groups. Empty for any other group.
std::string signal_of(hid_t group);
/// The one that the file's "default" attributes lead to, or no id.
Hdf5Object default_signal(const std::shared_ptr<const Hdf5Input>& file, Hdf5Links& links);

bool is_velox_image(const std::string& name);
/// Text, or the inside of a cell array.
bool is_matlab_detail(const std::string& name, hid_t dataset);

/// Of the dataset that has this full name, and is a member of `group`.
ArrayLabels labels_of(hid_t group, const std::string& name, hid_t dataset);

}  // namespace imgcache::detail
