// Whole runs and stepped ones.
#include <pybind11/stl.h>

#include "analysis/report/summary_json.hpp"
#include "python/bridge.hpp"
#include "scenario/input_files.hpp"
#include "testbed/load.hpp"
#include "testbed/result_files.hpp"
#include "testbed/run.hpp"
#include "testbed/stepped_run.hpp"

namespace sluice::python {
namespace {

using Texts = std::vector<std::string>;
using Files = std::map<std::string, std::string>;

/// A scenario as _scenario.py gives it.
struct Source {
  /// Without `text`, `name` is a file.
  Source(std::string name_given, const std::optional<std::string>& text, Texts assignments_given,
         Texts variants_given)
      : name(std::move(name_given)),
        document(text ? parse_document(*text, name) : read_document(name)),
        assignments(std::move(assignments_given)),
        variants(std::move(variants_given)) {
    if (text) forget_lines(document);
  }

  /// They are of a text that the user never saw.
  void forget_lines(Entry& entry) const {
    entry.origin = name;
    for (Entry& child : entry.children) forget_lines(child);
  }

  /// With Python's lock, so that no thread registers an algorithm meanwhile.
  [[nodiscard]] Scenario scenario(const Texts& only_variants, const Texts& more = {}) const {
    const py::gil_scoped_acquire lock;
    Texts all = assignments;
    all.insert(all.end(), more.begin(), more.end());
    Scenario loaded = load(document, all, only_variants);
    for (const Experiment& experiment : loaded.experiments) require_jobs(experiment, name);
    return loaded;
  }

  std::string name;
  Entry document;
  Texts assignments;
  Texts variants;
};

/// The summary and the tables.
Files files_of(const Results& results) {
  Files files;
  for (const ResultFile& file : result_files(results)) {
    if (file.name == "summary.json" || (file.name.ends_with(".csv") && !file.name.starts_with("plot-")))
      files[file.name] = file.content();
  }
  return files;
}

/// Names come from users' files, which need not be UTF-8.
py::dict as_bytes(const Files& files) {
  py::dict all;
  for (const auto& [name, content] : files) all[py::str(name)] = py::bytes(content);
  return all;
}

py::dict run_whole(const Source& source, const std::optional<std::string>& out, std::optional<bool> tries) {
  Files files;
  without_python([&] {
    const Scenario scenario = source.scenario(source.variants);
    Results results{scenario, std::filesystem::path(source.name).filename()};
    std::optional<OutputFolder> folder;
    if (out)
      folder.emplace(*out, names_of(result_files(results)), input_files(source.document, source.assignments));
    SignalWatch watch;
    for (const Experiment& experiment : scenario.experiments) {
      const auto reload = [&](const Texts& more) {
        return std::move(source.scenario({experiment.variant}, more).experiments.front());
      };
      const Trying trying = !tries ? Trying::kIfShort : *tries ? Trying::kAlways : Trying::kNone;
      results.add(
          run(experiment,
              {.observer = &watch, .recording = {out.has_value()}, .reload = reload, .trying = trying}));
      if (raised()) return;
    }
    results.judge();
    if (folder) {
      write_result_files(*folder, result_files(results));
      (void)folder->remove_earlier();
    }
    files = files_of(results);
  });
  return as_bytes(files);
}

/// It is for one thread at a time, and is of no use after finish() or an exception from a run.
class Steps {
 public:
  Steps(const Source& source, const Texts& more) {
    without_python([&] {
      scenario_ = source.scenario(source.variants, more);
      if (scenario_.experiments.size() > 1)
        throw InputError(source.name + ": steps take one variant; pick one, as with variant=\"" +
                         scenario_.experiments.front().variant + "\"");
      run_.emplace(scenario_.experiments.front(), watch_);
    });
  }

  void set(const Texts& assignments) {
    without_python([&] { run_.value().set(assignments); });
  }

  void advance(Time by) {
    without_python([&] { run_.value().advance(by); });
  }

  [[nodiscard]] py::tuple read() const {
    const SteppedRun& run = run_.value();

    py::list ports;
    for (const SteppedRun::PortReading& each : run.ports())
      ports.append(py::make_tuple(each.node, each.port, each.peer, each.rate.as_double() / 1e9, each.queued,
                                  each.sent, each.marks, each.pauses, each.drops));
    py::list flows;
    for (const SteppedRun::FlowReading& each : run.flows())
      flows.append(py::make_tuple(each.job, each.from, each.to, each.channel, each.allowed.as_double() / 1e9,
                                  each.window, each.acknowledged, each.has_work));
    const NicCounters totals = run.nic_totals();
    return py::make_tuple(to_us(run.now()), ports, flows, totals.bytes_delivered, totals.cnps);
  }

  [[nodiscard]] std::optional<std::pair<std::string_view, std::string>> outcome() const {
    const std::optional<Outcome>& outcome = run_.value().outcome();
    return outcome ? std::optional(std::pair(status_name(outcome->status), outcome->reason)) : std::nullopt;
  }

  py::dict finish() {
    Files files;
    without_python([&] {
      Results results{scenario_, ""};
      results.add(run_.value().finish());
      results.judge();
      files = files_of(results);
    });
    run_.reset();
    return as_bytes(files);
  }

 private:
  Scenario scenario_;
  SignalWatch watch_;
  std::optional<SteppedRun> run_;
};

}  // namespace

void bind_runs(py::module_& module) {
  py::class_<Source>(module, "Source").def(py::init<std::string, std::optional<std::string>, Texts, Texts>());
  module.def("run", run_whole);
  module.def("picoseconds", [](const std::string& text) {
    return kind::Duration{1ns, kind::kLongestTime}.parse({text}).count();
  });
  py::class_<Steps>(module, "Steps")
      .def(py::init<const Source&, const Texts&>())
      .def("set", &Steps::set)
      .def("advance", [](Steps& steps, std::int64_t picoseconds) { steps.advance(Time{picoseconds}); })
      .def("read", &Steps::read)
      .def("outcome", &Steps::outcome)
      .def("finish", &Steps::finish);
}

}  // namespace sluice::python
