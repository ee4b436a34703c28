// The results of `sluice test`, in each form that it writes.
#pragma once

#include "testbed/tester/device_model.hpp"

namespace sluice::tester {

/// One line of the table, whose first column is so wide.
std::string table_row(const TestResult& result, std::size_t name_width);
/// What follows the rows: the count of each verdict, and the model.
std::string table_end(const TestRun& run, const DeviceModel& model);

std::string results_json(const TestRun& run, const DeviceModel& model, std::span<const std::string> warnings);
std::string results_junit(const TestRun& run);
std::string curves_csv(const TestRun& run);
std::string results_page(const TestRun& run, const DeviceModel& model, const std::string& title);

}  // namespace sluice::tester
