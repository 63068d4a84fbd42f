// Headers cross as dictionaries with EMAN2's spelling. They are edited here, where a CTF keeps all its
// digits.

#include "binding.hpp"

namespace imgcache::python {
namespace {

/// Attributes to set, or without a value to remove.
using Edits = std::vector<std::pair<std::string, std::optional<Attribute>>>;

Edits to_edits(const nb::dict& attributes) {
  Edits edits;
  for (const auto [key, value] : attributes) {
    auto& [name, attribute] = edits.emplace_back();
    if (!nb::try_cast(key, name) || !nb::try_cast(value, attribute)) {
      throw nb::type_error(
          (std::string("a header cannot hold ") + nb::repr(key).c_str() + ": " + nb::repr(value).c_str())
              .c_str());
    }
    // Now, as a view's edits are applied only when a header is read.
    if (const Ctf* ctf = attribute ? std::get_if<Ctf>(&*attribute) : nullptr) {
      if (name != "ctf") throw InvalidArgument("a header holds a Ctf only as 'ctf', not as '" + name + "'");
      Header().set_ctf(*ctf);
    }
  }
  return edits;
}

void apply_edits(Header& header, const Edits& edits) {
  const Ctf* ctf = nullptr;
  for (const auto& [name, value] : edits) {
    if (value && std::holds_alternative<Ctf>(*value)) {
      ctf = &std::get<Ctf>(*value);
      continue;
    }
    // Python shows a CTF as a string and flags, so those are what it edits.
    if (name.starts_with("ctf")) header = eman_attributes(std::move(header));
    value ? header.set(name, *value) : header.erase(name);
  }
  if (ctf != nullptr) header.set_ctf(*ctf);
}

nb::dict to_dict(const Header& header) {
  nb::dict attributes;
  for (const auto& [key, value] : eman_attributes(header))
    attributes[nb::cast(key)] = nb::cast(value, nb::rv_policy::copy);
  return attributes;
}

/// `each` has the edits for all images, or for each.
Stack edited_view(const Stack& images, const std::vector<nb::dict>& each) {
  std::vector<Edits> all;
  all.reserve(each.size());
  for (const nb::dict& attributes : each) all.push_back(to_edits(attributes));
  return images.with_headers([all = std::move(all)](Header& header, std::int64_t position) {
    apply_edits(header, all.at(all.size() == 1 ? 0 : position));
  });
}

}  // namespace

void bind_headers(nb::module_& module) {
  nb::class_<Transform>(module, "Transform")
      .def(nb::init<std::array<float, 12>>())
      .def_ro("matrix", &Transform::matrix);

  nb::class_<Ctf>(module, "Ctf")
      .def("__init__",
           [](Ctf* ctf, std::array<double, 7> values, int correction) {
             const auto [u, v, angle, voltage, aberration, contrast, phase] = values;
             new (ctf) Ctf{u,          v,        angle, voltage,
                           aberration, contrast, phase, static_cast<CtfCorrection>(correction)};
           })
      .def("numbers",
           [](const Ctf& ctf) {
             return std::array{ctf.defocus_u,
                               ctf.defocus_v,
                               ctf.defocus_angle,
                               ctf.voltage,
                               ctf.spherical_aberration,
                               ctf.amplitude_contrast,
                               ctf.phase_shift};
           })
      .def("correction", [](const Ctf& ctf) { return static_cast<int>(ctf.correction); });

  nb::class_<Header>(module, "Header")
      .def(nb::init<>())
      .def("attributes", to_dict)
      .def("ctf", [](const Header& header) -> std::optional<Ctf> { return header.ctf(); })
      .def("edited", [](Header header, const nb::dict& attributes) {
        apply_edits(header, to_edits(attributes));
        return header;
      });

  module.def("with_headers", edited_view);
}

}  // namespace imgcache::python
