#include "bench/cpu/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <tuple>

namespace tarn::bench {
namespace {

using Ratio = std::optional<double>;

constexpr double microseconds = 1e6;

/// How many times faster than the best peer Tarn is.
Ratio speedup(const Measurement& m) {
  return m.best_peer ? Ratio(m.best_peer->seconds / m.tarn) : std::nullopt;
}

/// The speedup, where the best peer is more than twice the floor and so leaves room to win.
Ratio speedup_given_room(const Measurement& m) {
  return m.best_peer && m.best_peer->seconds > 2 * m.floor ? speedup(m) : std::nullopt;
}

Ratio over_floor(const Measurement& m) { return m.tarn / m.floor; }

Ratio over_baseline(const Measurement& m) {
  return m.baseline ? Ratio(m.tarn / *m.baseline) : std::nullopt;
}

/// The measurements of one suite that share an element type, a pass and a layout.
struct Column {
  std::vector<double> values(Ratio (&ratio)(const Measurement&)) const {
    std::vector<double> found;
    for (const Measurement* m : members) {
      if (const Ratio value = ratio(*m)) found.push_back(*value);
    }
    return found;
  }
  Ratio geometric_mean(Ratio (&ratio)(const Measurement&)) const {
    const std::vector<double> all = values(ratio);
    if (all.empty()) return std::nullopt;
    double logs = 0;
    for (const double value : all) logs += std::log(value);
    return std::exp(logs / static_cast<double>(all.size()));
  }
  Ratio least_speedup() const {
    const std::vector<double> all = values(speedup);
    return all.empty() ? std::nullopt : Ratio(std::ranges::min(all));
  }

  std::vector<const Measurement*> members;
};

std::vector<Column> columns_of(std::span<const Measurement> measurements) {
  std::map<std::tuple<std::string, DType, Pass, int>, Column> by_key;
  for (const Measurement& m : measurements) {
    const Task& task = m.problem.task;
    const auto* pooling = std::get_if<Pooling>(&task.operation);
    const int layout = pooling != nullptr ? static_cast<int>(pooling->channels) : 0;
    by_key[{m.suite, task.dtype, task.pass, layout}].members.push_back(&m);
  }
  std::vector<Column> columns;
  for (auto& [key, column] : by_key) columns.push_back(std::move(column));
  return columns;
}

std::string cell(Ratio ratio) { return ratio ? fmt::format("{:.2f}", *ratio) : "-"; }

std::string time_cell(double seconds) {
  const double time = seconds * microseconds;
  return fmt::format("{:.{}f}", time, time < 10 ? 2 : time < 100 ? 1 : 0);
}

std::string column_name(const Task& task) {
  return fmt::format("{:<8} {:<8} {:<5}", to_string(task.dtype), to_string(task.pass),
                     layout_name(task.operation));
}

std::string remarks(const Measurement& m) {
  std::string text;
  if (m.baseline)
    text += fmt::format(" [{}x {}]", cell(over_baseline(m)), m.problem.baseline->name);
  for (const PeerTime& peer : m.dissenters) text += fmt::format(" [{} differs]", peer.library);
  return m.failed_check() ? text + " FAILED" : text;
}

void print_rows(std::vector<Measurement> rows, std::size_t most_rows) {
  std::ranges::sort(rows, {}, [](const Measurement& m) {
    return std::tuple(!m.failed_check(), speedup(m).value_or(INFINITY), -*over_floor(m));
  });
  constexpr auto row = "{:>8} {:>7} {:>8} {:>8} {:>8} {:<12} {:<23} {}\n";
  fmt::print(row, "speedup", "/floor", "Tarn us", "floor us", "peer us", "best peer", "", "case");
  for (const Measurement& m : std::span(rows).first(std::min(most_rows, rows.size()))) {
    const Task& task = m.problem.task;
    fmt::print(row, cell(speedup(m)), cell(over_floor(m)), time_cell(m.tarn), time_cell(m.floor),
               m.best_peer ? time_cell(m.best_peer->seconds) : "-",
               m.best_peer ? m.best_peer->library : "unchecked", column_name(task),
               m.problem.name + ": " + describe(task.operation) + remarks(m));
  }
}

void print_means(std::span<const Measurement> measurements) {
  constexpr auto row = "{:<23} {:>5} {:>8} {:>6} {:>10} {:>7} {:>10}\n";
  fmt::print(row, "geometric means", "cases", "speedup", "least", "given room", "/floor",
             "/baseline");
  for (const Column& column : columns_of(measurements)) {
    fmt::print(row, column_name(column.members[0]->problem.task), column.members.size(),
               cell(column.geometric_mean(speedup)), cell(column.least_speedup()),
               cell(column.geometric_mean(speedup_given_room)),
               cell(column.geometric_mean(over_floor)), cell(column.geometric_mean(over_baseline)));
  }
}

nlohmann::json or_null(Ratio ratio) { return ratio ? nlohmann::json(*ratio) : nullptr; }

nlohmann::json column_key(const Measurement& m) {
  const Task& task = m.problem.task;
  return {{"suite", m.suite},
          {"dtype", to_string(task.dtype)},
          {"direction", to_string(task.pass)},
          {"layout", layout_name(task.operation)}};
}

nlohmann::json json_of(const Measurement& m) {
  nlohmann::json json = column_key(m);
  json["name"] = m.problem.name;
  json["problem"] = describe(m.problem.task.operation);
  json["bytes"] = m.bytes;
  json["tarn_us"] = m.tarn * microseconds;
  json["floor_us"] = m.floor * microseconds;
  json["speedup"] = or_null(speedup(m));
  json["over_floor"] = or_null(over_floor(m));
  json["over_baseline"] = or_null(over_baseline(m));
  json["baseline"] = m.problem.baseline ? m.problem.baseline->name : "";
  json["peer"] = m.best_peer ? m.best_peer->library : "";
  json["peer_configuration"] = m.best_peer ? m.best_peer->configuration : "";
  json["failed_check"] = m.failed_check();
  return json;
}

nlohmann::json json_of(const Column& column) {
  nlohmann::json json = column_key(*column.members[0]);
  json["cases"] = column.members.size();
  json["speedup"] = or_null(column.geometric_mean(speedup));
  json["least_speedup"] = or_null(column.least_speedup());
  json["speedup_given_room"] = or_null(column.geometric_mean(speedup_given_room));
  json["over_floor"] = or_null(column.geometric_mean(over_floor));
  json["over_baseline"] = or_null(column.geometric_mean(over_baseline));
  return json;
}

}  // namespace

void print_setting(const Setting& setting) {
  fmt::print("{}, {}, {} threads, seed {}\n", setting.processor, setting.instruction_set,
             setting.threads, setting.seed);
  if (!setting.peers.empty()) fmt::print("peers: {}\n", fmt::join(setting.peers, ", "));
}

void print_suite(std::span<const Measurement> measurements, std::size_t most_rows) {
  print_rows({measurements.begin(), measurements.end()}, most_rows);
  fmt::print("\n");
  print_means(measurements);
}

std::string to_json(const Setting& setting, std::span<const Measurement> measurements) {
  nlohmann::json json{{"processor", setting.processor},
                      {"instruction_set", setting.instruction_set},
                      {"threads", setting.threads},
                      {"seed", setting.seed},
                      {"peers", setting.peers},
                      {"measurements", nlohmann::json::array()},
                      {"columns", nlohmann::json::array()}};
  for (const Measurement& m : measurements) json["measurements"].push_back(json_of(m));
  for (const Column& column : columns_of(measurements)) json["columns"].push_back(json_of(column));
  return json.dump(1);
}

}  // namespace tarn::bench
