#include "testbed/tester/report/test_report.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <pugixml.hpp>
#include <sstream>

#include "analysis/report/csv_tables.hpp"
#include "analysis/report/html_page.hpp"
#include "analysis/report/page/assets.hpp"

namespace sluice::tester {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kTestFormat = 1;

Json json_of(const Value& value) {
  if (const auto* const list = value.as<Value::List>()) {
    Json items = Json::array();
    for (const Value& item : *list) items.push_back(json_of(item));
    return items;
  }
  return std::visit(
      []<class Held>(const Held& held) -> Json {
        if constexpr (std::is_same_v<Held, Value::List>) {
          return {};
        } else {
          return held;
        }
      },
      value.held);
}

Json json_of(const Figure& figure) {
  if (!figure.value) return {};
  const double value = *figure.value;
  return value == std::round(value) && std::abs(value) < 1e15 ? Json(std::llround(value)) : Json(value);
}

Json json_of(const TestRun& run, const DeviceModel& model) {
  Json json{{"format", kTestFormat},
            {"version", SLUICE_VERSION},
            {"suite", run.suite},
            {"clock", run.is_real ? "live" : "virtual"},
            {"hosts", run.hosts},
            {"timestamps", run.timestamps ? Json(timestamps_name(*run.timestamps)) : Json()},
            {"error", run.failure.empty() ? Json() : Json(run.failure)},
            {"tests", Json::array()},
            {"settings", Json::object()}};
  for (const TestResult& result : run.results) {
    Json figures = Json::object();
    for (const Figure& figure : result.figures) figures[figure.name] = json_of(figure);
    json["tests"].push_back({{"name", result.name},
                             {"suite", result.suite},
                             {"verdict", verdict_name(result.verdict)},
                             {"text", result.text},
                             {"figures", figures}});
  }
  for (const DeviceModel::Setting& setting : model.settings)
    json["settings"][setting.key] = json_of(setting.value);
  return json;
}

std::vector<Curve> joined_curves(const TestRun& run) {
  std::vector<Curve> curves;
  for (const TestResult& result : run.results) {
    for (const Curve& part : result.curves) {
      const auto known = std::ranges::find(curves, part.title, &Curve::title);
      if (known == curves.end()) {
        curves.push_back(part);
        continue;
      }
      for (std::size_t index = 0; index < part.series.size(); ++index)
        std::ranges::copy(part.series[index].points, std::back_inserter(known->series[index].points));
    }
  }
  return curves;
}

std::string describe_bench(const TestRun& run) {
  if (!run.is_real) return "on the virtual clock";
  if (!run.timestamps) return "on real ports";
  return *run.timestamps == Timestamps::kNic ? "on real ports, with the NICs' timestamps"
                                             : "on real ports, with software timestamps";
}

std::string tally(const TestRun& run) {
  return fmt::format("{} passed, {} failed, {} measured and {} skipped, {}.", run.count(Verdict::kPass),
                     run.count(Verdict::kFail), run.count(Verdict::kMeasured), run.count(Verdict::kSkipped),
                     describe_bench(run));
}

void add_case(pugi::xml_node suite, const TestResult& result) {
  pugi::xml_node test = suite.append_child("testcase");
  test.append_attribute("classname") = ("sluice." + result.suite).c_str();
  test.append_attribute("name") = result.name.c_str();
  test.append_attribute("time") = fmt::format("{:.3f}", result.seconds).c_str();
  if (result.verdict == Verdict::kFail || result.verdict == Verdict::kSkipped)
    test.append_child(result.verdict == Verdict::kFail ? "failure" : "skipped").append_attribute("message") =
        result.text.c_str();
  std::string output = result.text;
  for (const Figure& figure : result.figures)
    output += fmt::format("\n{} = {}", figure.name, json_of(figure).dump());
  test.append_child("system-out").text() = output.c_str();
}

}  // namespace

std::string table_row(const TestResult& result, std::size_t name_width) {
  return fmt::format("{:<{}}  {:<8}  {}\n", result.name, name_width, verdict_name(result.verdict),
                     result.text);
}

std::string table_end(const TestRun& run, const DeviceModel& model) {
  std::string text = fmt::format("\n{}\n", tally(run));
  if (model.settings.empty()) return text;
  return fmt::format("{}\n# These settings reproduce what was measured of the {}.\n{}", text,
                     run.suite == kNicSuite ? "NIC" : "switch", model.toml());
}

std::string results_json(const TestRun& run, const DeviceModel& model,
                         std::span<const std::string> warnings) {
  Json json = json_of(run, model);
  json["warnings"] = std::vector(warnings.begin(), warnings.end());
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string results_junit(const TestRun& run) {
  pugi::xml_document document;
  pugi::xml_node suite = document.append_child("testsuites").append_child("testsuite");
  const int errors = run.failure.empty() ? 0 : 1;
  suite.append_attribute("name") = ("sluice test " + run.suite).c_str();
  suite.append_attribute("tests") = std::ssize(run.results) + errors;
  suite.append_attribute("failures") = run.count(Verdict::kFail);
  suite.append_attribute("errors") = errors;
  suite.append_attribute("skipped") = run.count(Verdict::kSkipped);
  for (const TestResult& result : run.results) add_case(suite, result);
  if (errors > 0) {
    pugi::xml_node bench = suite.append_child("testcase");
    bench.append_attribute("classname") = "sluice";
    bench.append_attribute("name") = "bench";
    bench.append_child("error").append_attribute("message") = run.failure.c_str();
  }
  std::ostringstream text;
  document.save(text, "  ");
  return std::move(text).str();
}

std::string curves_csv(const TestRun& run) {
  std::string text = "curve,series,x_axis,x,y_axis,y\n";
  for (const Curve& curve : joined_curves(run)) {
    for (const Series& series : curve.series) {
      for (const auto& [x, y] : series.points)
        text += fmt::format("{},{},{},{:.9g},{},{:.9g}\n", csv_text(curve.title), csv_text(series.name),
                            csv_text(curve.x_label), x, csv_text(curve.y_label), y);
    }
  }
  return text;
}

std::string results_page(const TestRun& run, const DeviceModel& model, const std::string& title) {
  Json data = json_of(run, model);
  data.update({{"title", title}, {"tally", tally(run)}, {"model", model.toml()}, {"curves", Json::array()}});
  for (const Curve& curve : joined_curves(run)) {
    Json& own = data["curves"].emplace_back(Json{{"title", curve.title},
                                                 {"xLabel", curve.x_label},
                                                 {"yLabel", curve.y_label},
                                                 {"logX", curve.has_log_x}});
    for (const Series& series : curve.series)
      own["series"].push_back({{"name", series.name}, {"points", series.points}});
  }
  return html_page(data.dump(-1, ' ', false, Json::error_handler_t::replace), page::tests());
}

}  // namespace sluice::tester
