#include "app/result/json.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <unordered_set>

#include "app/spec/text.hpp"
#include "app/system/files.hpp"
#include "app/system/json_file.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

// JSON has no infinity, and null would read as "not measured" or slip past `ratio > 1`.
constexpr double kInfiniteError = 1e308;

Json or_null(const std::optional<double>& value) { return value ? Json(*value) : Json(); }

double positive(const Json& json) {
  const auto value = json.get<double>();
  if (value <= 0) fail("a time must be above 0, not {}", value);
  return value;
}

// The library would cast any number, whatever its size.
std::int64_t count_in(const Json& json, std::int64_t most = kMaxElements) {
  const auto value = json.get<double>();
  if (value < 0 || value > static_cast<double>(most) || value != std::trunc(value))
    fail("expected a whole number from 0 to {}, not {}", most, value);
  return static_cast<std::int64_t>(value);
}

std::optional<double> time_at(const Json& json, const char* key) {
  if (json.at(key).is_null()) return std::nullopt;
  return positive(json.at(key));
}

void write_measurement(Json& json, const Measurement& measurement) {
  json["status"] = status_name(measurement.status);
  json["message"] = measurement.message;
  const auto error = [&](double Errors::* which) {
    return measurement.errors ? Json(std::min(*measurement.errors.*which, kInfiniteError)) : Json();
  };
  json["max_abs_error"] = error(&Errors::max_abs);
  json["max_rel_error"] = error(&Errors::max_rel);
  json["error_ratio"] = error(&Errors::ratio);
  json["time_us"] = or_null(measurement.time_us);
  json["samples_us"] = measurement.samples_us;
  if (measurement.same_bits) json["same_bits"] = *measurement.same_bits;
  if (const auto& counts = measurement.simulated)
    json["simulated"] = {{"offchip_bytes", counts->offchip_bytes},
                         {"busiest_core", counts->busiest_core}};
}

Status read_status(const std::string& name) {
  for (const Status status : {Status::pass, Status::wrong, Status::error, Status::unavailable}) {
    if (name == status_name(status)) return status;
  }
  fail("unknown status {}", quote(name));
}

Measurement read_measurement(const Json& json, const char* name_key) {
  Measurement measurement;
  json.at(name_key).get_to(measurement.name);
  measurement.status = read_status(json.at("status"));
  json.at("message").get_to(measurement.message);
  if (!json.at("error_ratio").is_null()) {
    const auto error = [&](const char* key) {
      const auto value = json.at(key).get<double>();
      return value >= kInfiniteError ? std::numeric_limits<double>::infinity() : value;
    };
    measurement.errors = {error("max_abs_error"), error("max_rel_error"), error("error_ratio")};
  }
  measurement.time_us = time_at(json, "time_us");
  for (const Json& sample : json.at("samples_us"))
    measurement.samples_us.push_back(positive(sample));
  if (json.contains("same_bits")) measurement.same_bits = json["same_bits"].get<bool>();
  if (json.contains("simulated"))
    measurement.simulated = {count_in(json["simulated"].at("offchip_bytes")),
                             json["simulated"].at("busiest_core")};
  if (measurement.time_us && measurement.samples_us.empty()) fail("a time has no samples");
  return measurement;
}

AttributeValue read_attribute(const Json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return json.get<std::int64_t>();
  if (json.is_number()) return json.get<double>();
  return json.get<std::string>();
}

Shard read_shard(const Json& json) {
  Shard shard{count_in(json.at("index")), count_in(json.at("count")),
              count_in(json.at("total_cases")), json.at("sweep")};
  if (shard.count < 1) fail("its shard numbers are out of range");
  return shard;
}

// A missing key or a value of the wrong type is the file's fault too.
template <class Action>
void read_in_place(const std::string& place, Action action) {
  in_place(place, [&] {
    try {
      action();
    } catch (const Json::exception& error) {
      const std::string_view message = error.what();
      fail("{}", message.substr(message.find("] ") + 2));
    }
  });
}

}  // namespace

void to_json(Json& json, const Result& result) {
  json = {{"id", result.id},
          {"name", result.name},
          {"op", result.op},
          {"shape", result.shape},
          {"dtype", result.dtype},
          {"backend", result.backend},
          {"attributes", Json::object()},
          {"device", result.device},
          {"kernel", result.kernel.name}};
  for (const auto& attribute : result.attributes) {
    std::visit([&](const auto& value) { json["attributes"][attribute.first] = value; },
               attribute.second);
  }
  if (!result.defines.empty()) json["defines"] = result.defines;
  write_measurement(json, result.kernel);
  json["floor_us"] = or_null(result.floor_us);
  if (result.arithmetic_us) json["arithmetic_us"] = *result.arithmetic_us;
  json["bytes"] = result.bytes;
  json["flops"] = result.flops;
  if (result.multiplies_matrices) json["multiplies_matrices"] = true;
  json["timing"] = nullptr;
  if (const auto& timing = result.timing) {
    json["timing"] = {{"clock", timing->clock},
                      {"cache", timing->cache},
                      {"launches", timing->launches},
                      {"buffer_sets", timing->buffer_sets}};
  }
  json["warnings"] = result.warnings;
  json["reproduce"] = result.reproduce;
  json["baselines"] = Json::array();
  for (const Measurement& baseline : result.baselines) {
    write_measurement(json["baselines"].emplace_back(Json{{"name", baseline.name}}), baseline);
  }
}

void from_json(const Json& json, Result& result) {
  json.at("id").get_to(result.id);
  json.at("name").get_to(result.name);
  json.at("op").get_to(result.op);
  for (const Json& size : json.at("shape").get_ref<const Json::array_t&>())
    result.shape.push_back(count_in(size));
  json.at("dtype").get_to(result.dtype);
  json.at("backend").get_to(result.backend);
  json.at("device").get_to(result.device);
  for (const auto& item : json.at("attributes").items()) {
    result.attributes[item.key()] = read_attribute(item.value());
  }
  if (json.contains("defines")) json["defines"].get_to(result.defines);
  result.kernel = read_measurement(json, "kernel");
  result.floor_us = time_at(json, "floor_us");
  if (json.contains("arithmetic_us")) result.arithmetic_us = time_at(json, "arithmetic_us");
  json.at("bytes").get_to(result.bytes);
  json.at("flops").get_to(result.flops);
  result.multiplies_matrices = json.value("multiplies_matrices", false);
  if (const Json& timing = json.at("timing"); !timing.is_null()) {
    const auto count = [&](const char* key) {
      return static_cast<int>(count_in(timing.at(key), std::numeric_limits<int>::max()));
    };
    result.timing = {timing.at("clock"), timing.at("cache"), count("launches"),
                     count("buffer_sets")};
  }
  json.at("warnings").get_to(result.warnings);
  json.at("reproduce").get_to(result.reproduce);
  for (const Json& baseline : json.at("baselines")) {
    result.baselines.push_back(read_measurement(baseline, "name"));
  }
}

void to_json(Json& json, const Environment& environment) {
  json = {{"opbench", environment.opbench},
          {"device", environment.device},
          {"driver", environment.driver},
          {"libraries", environment.libraries}};
}

void from_json(const Json& json, Environment& environment) {
  json.at("opbench").get_to(environment.opbench);
  json.at("device").get_to(environment.device);
  json.at("driver").get_to(environment.driver);
  json.at("libraries").get_to(environment.libraries);
}

std::string json_line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// A case on each line keeps a stored file small and its diffs readable.
std::string result_file_text(const Run& run) {
  std::string text = fmt::format("{{\"format\": {},\n \"environment\": {},\n", kResultFormat,
                                 json_line(run.environment));
  if (const auto& shard = run.shard) {
    text += fmt::format(" \"shard\": {},\n", json_line({{"index", shard->index},
                                                        {"count", shard->count},
                                                        {"total_cases", shard->total_cases},
                                                        {"sweep", shard->sweep}}));
  }
  text += " \"cases\": [";
  const char* separator = "\n  ";
  for (const Result& result : run.cases) {
    text += std::exchange(separator, ",\n  ") + json_line(result);
  }
  text += "\n ]}\n";
  return text;
}

Run read_run(const std::string& path) {
  Run run;
  std::unordered_set<std::string> ids;
  std::exception_ptr fault;  // it waits for the format, which may come last and explain it
  const JsonFile file = parse_json(
      read_file(path, kMaxResultBytes), path, [&](const Json& entry, const std::string& place) {
        if (fault) return;
        try {
          read_in_place(place, [&] {
            const Result& result = run.cases.emplace_back(entry.get<Result>());
            if (!ids.insert(result.id).second) fail("the id {} appears twice", quote(result.id));
          });
        } catch (const UsageError&) {
          fault = std::current_exception();
        }
      });
  const Json& root = file.root;
  read_in_place(path, [&] {
    if (!root.contains("format")) fail("this is not an opbench result file: it has no \"format\"");
    const auto format = root["format"].get<double>();
    if (format != kResultFormat) {
      fail("it has result format {}, and this opbench reads format {}{}", format, kResultFormat,
           format > kResultFormat ? "; upgrade opbench" : "");
    }
    root.at("environment").get_to(run.environment);
    if (root.contains("shard")) run.shard = read_shard(root["shard"]);
    if (!root.at("cases").is_array()) fail("\"cases\" is not a list");
  });
  if (fault) std::rethrow_exception(fault);
  if (!root["cases"].empty()) fail("{}: cases[{}] is not an object", path, run.cases.size());
  return run;
}

}  // namespace opbench
