#include "io/lists/lst_json.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cfloat>
#include <nlohmann/json.hpp>

#include "core/numbers.hpp"
#include "io/file/text_file.hpp"

namespace imgcache::detail {
namespace {

using Json = nlohmann::json;

constexpr const char* class_key = "__class__";
/// In the order of the "ctf" string, where the lengths and values of the two curves follow.
constexpr std::array ctf_numbers = {"defocus", "dfdiff", "dfang", "bfactor", "ampcont",
                                    "voltage", "cs",     "apix",  "dsbg"};
constexpr std::array ctf_curves = {"background", "snr"};

/// Scripts print a dictionary as Python spells it, and Python's JSON has NaN. This is the same as strict
/// JSON.
std::string from_python(std::string_view text) {
  constexpr auto words = std::to_array<std::pair<std::string_view, std::string_view>>({{"True", "true"},
                                                                                       {"False", "false"},
                                                                                       {"None", "null"},
                                                                                       {"NaN", "null"},
                                                                                       {"nan", "null"},
                                                                                       {"-Infinity", "null"},
                                                                                       {"Infinity", "null"},
                                                                                       {"-inf", "null"},
                                                                                       {"inf", "null"},
                                                                                       {"(", "["},
                                                                                       {")", "]"}});
  std::string json;
  for (char quote = 0; !text.empty();) {
    const char next = text[0];
    const auto word = quote != 0 ? words.end() : std::ranges::find_if(words, [&](const auto& pair) {
      return text.starts_with(pair.first);
    });
    std::size_t taken = 1;
    if (word != words.end()) {
      json += word->second;
      taken = word->first.size();
    } else if (quote != 0 && next == '\\' && text.size() > 1) {
      json += text[1] == '\'' ? "'" : text.substr(0, 2);
      taken = 2;
    } else if (quote == 0 ? next == '"' || next == '\'' : next == quote) {
      json += '"';
      quote = quote == 0 ? next : '\0';
    } else {
      json += next == '"' ? "\\\"" : text.substr(0, 1);
    }
    text.remove_prefix(taken);
  }
  return json;
}

Json parse(std::string_view text, const char* what) {
  constexpr int deepest = 32;
  const auto limit_depth = [&](int depth, Json::parse_event_t /*event*/, Json& /*parsed*/) {
    if (depth <= deepest) return true;
    throw InvalidArgument(fmt::format("{} is nested more than {} deep, which is the limit", what, deepest));
  };
  try {
    if (Json json = Json::parse(text, limit_depth, false); !json.is_discarded()) return json;
    return Json::parse(from_python(text), limit_depth);
  } catch (const Json::parse_error& error) {
    throw InvalidArgument(fmt::format("{} is malformed at its character {}", what, error.byte));
  } catch (const Json::out_of_range&) {
    throw InvalidArgument(fmt::format("{} has too large a number", what));
  }
}

Json parse_comment(std::string_view comment) {
  if (comment.starts_with('{')) return parse(comment, "the JSON");
  if (comment.starts_with("\"{") || comment.starts_with("'{")) {
    if (const std::string text = cell_text(comment); text[0] == '{') return parse(text, "the JSON");
    throw InvalidArgument("the quote before the JSON is not closed");
  }
  // To take it for a remark would lose a pose or a CTF.
  if (comment.find("{\"") != std::string_view::npos || comment.find("{'") != std::string_view::npos)
    throw InvalidArgument("something stands between the file's name and the JSON");
  Json json = Json::object();
  if (!comment.empty()) json["lst_comment"] = comment;
  return json;
}

bool is_list_of(const Json& json, bool (Json::*is_kind)() const noexcept) {
  return json.is_array() && std::all_of(json.begin(), json.end(), std::mem_fn(is_kind));
}

/// EMAN2 has written the matrix both as a list and as a string that spells one.
Transform read_transform(const std::string& key, const Json& json) {
  Json matrix = json.value("matrix", Json());
  if (matrix.is_string()) matrix = parse(matrix.get<std::string>(), "a pose's matrix");
  Transform transform;
  const auto is_float = [](const Json& value) { return std::abs(value.get<double>()) <= FLT_MAX; };
  if (!is_list_of(matrix, &Json::is_number) || matrix.size() != transform.matrix.size() ||
      !std::all_of(matrix.begin(), matrix.end(), is_float)) {
    throw InvalidArgument(fmt::format("the matrix of {} does not have 12 numbers", key));
  }
  matrix.get_to(transform.matrix);
  return transform;
}

std::string read_ctf(const Json& json) {
  std::string text;
  for (const std::string name : ctf_numbers) {
    const bool optional = name == "dfdiff" || name == "dfang" || name == "bfactor" || name == "dsbg";
    const Json value = json.value(name, optional ? Json(0) : Json());
    if (!value.is_number()) throw InvalidArgument(fmt::format("the CTF has no number for {}", name));
    text += fmt::format("{}{}", text.empty() ? 'E' : ' ', value.get<double>());
  }
  for (const char* name : ctf_curves) {
    const Json curve = json.value(name, Json::array());
    if (!is_list_of(curve, &Json::is_number)) {
      throw InvalidArgument(fmt::format("the CTF's {} is not a list of numbers", name));
    }
    text += fmt::format(" {}", curve.size());
    for (const Json& value : curve) text += fmt::format(",{}", value.get<double>());
  }
  return text;
}

std::optional<Attribute> read_attribute(const std::string& key, const Json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return json.get<std::int64_t>();
  if (json.is_number()) return json.get<double>();
  if (json.is_string()) return json.get<std::string>();
  if (is_list_of(json, &Json::is_number_integer)) return json.get<std::vector<std::int64_t>>();
  if (is_list_of(json, &Json::is_number)) return json.get<std::vector<double>>();
  if (is_list_of(json, &Json::is_string)) return json.get<std::vector<std::string>>();
  if (!json.is_object()) return std::nullopt;
  const Json kind = json.value(class_key, Json());
  if (kind == "Transform") return read_transform(key, json);
  if (kind == "EMAN2Ctf") return read_ctf(json);
  return std::nullopt;
}

template <class Value>
Json to_json(const Value& value) {
  return value;
}

Json to_json(const Ctf& /*ctf*/) {
  throw InvalidArgument("a header may hold a CTF only under the key 'ctf'");
}

Json to_json(Transform transform) {
  for (float& value : transform.matrix) value += 0.0F;  // turns -0 into 0
  return {{class_key, "Transform"}, {"matrix", fmt::format("[{}]", fmt::join(transform.matrix, ","))}};
}

/// From a string that eman_attributes() made anew, which has no curves.
Json ctf_to_json(std::string_view text) {
  Json json = {{class_key, "EMAN2Ctf"}};
  for (const char* name : ctf_numbers) {
    text.remove_prefix(1);
    const std::string_view word = text.substr(0, text.find(' '));
    json[name] = to_number<double>(word).value();
    text.remove_prefix(word.size());
  }
  for (const char* name : ctf_curves) json[name] = Json::array();
  return json;
}

}  // namespace

void read_lst_comment(std::string_view comment, Header& header) {
  const Json json = parse_comment(comment);
  if (json.contains("ctf")) header = eman_attributes(std::move(header));  // whose flags still hold
  for (const auto& [key, value] : json.items()) {
    if (auto attribute = read_attribute(key, value)) header.set(key, std::move(*attribute));
  }
  if (json.contains("ctf")) header.ctf();  // throws now, while the line is known
}

std::vector<std::pair<std::string, std::string>> read_lst_attributes(std::string_view comment) {
  const Json json = parse_comment(comment);
  std::vector<std::pair<std::string, std::string>> attributes;
  for (const auto& [key, value] : json.items()) {
    if (!value.is_null())
      attributes.emplace_back(key, value.dump(-1, ' ', true, Json::error_handler_t::replace));
  }
  return attributes;
}

std::string without_keys(std::string_view comment, const std::vector<const char*>& keys) {
  Json json = parse_comment(comment);
  for (const char* key : keys) json.erase(key);
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

std::string write_lst_comment(std::string_view comment, const Header& header) {
  Json json = parse_comment(comment);
  for (const auto& [key, attribute] : eman_attributes(header)) {
    json[key] = std::visit([](const auto& value) { return to_json(value); }, attribute);
  }
  if (const auto ctf = header.ctf()) {
    Header plain;
    if (const auto size = header.pixel_size()) plain.set_pixel_size(*size);
    plain.set_ctf(*ctf);
    json["ctf"] = ctf_to_json(eman_attributes(plain).get<std::string>("ctf"));
  }
  return json.empty() ? "" : json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

}  // namespace imgcache::detail
