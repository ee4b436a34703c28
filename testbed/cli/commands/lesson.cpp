#include <fmt/format.h>
#include <unistd.h>

#include <iostream>

#include "core/setting_kinds.hpp"
#include "core/text_file.hpp"
#include "testbed/cli/clock_choice.hpp"
#include "testbed/cli/lessons.hpp"

namespace sluice {
namespace {

/// The run's table goes under this heading of a page.
constexpr std::string_view kResultHeading = "## Result\n";

void list_lessons(const std::vector<Lesson>& all) {
  for (std::size_t index = 0; index < all.size(); ++index) {
    const std::string_view title = all[index].page.substr(2, all[index].page.find('\n') - 2);
    fmt::print("{:>2}  {:<16}{}\n", index + 1, all[index].name, title);
  }
  fmt::print(
      "\n`sluice lesson NAME` runs one, and `sluice lesson NAME --scenario` prints it for you to change.\n");
}

Lesson lesson_called(const std::string& name, const std::vector<Lesson>& all) {
  const std::int64_t number = integer_in(name).value_or(0);
  if (number >= 1 && number <= std::ssize(all)) return all[static_cast<std::size_t>(number - 1)];
  kind::Name names;
  for (const Lesson& lesson : all) names.names.emplace_back(lesson.name);
  return all[names.index_of(Value{name})];
}

void ask_for_prediction(std::string_view question) {
  fmt::print("{}", question);
  if (isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0) {
    fmt::print("Write your prediction down, then press Enter. ");
    (void)std::fflush(stdout);
    std::cin.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
    fmt::print("\n");
  }
  fmt::print("{}\n", kResultHeading);
  (void)std::fflush(stdout);
}

}  // namespace

int lesson_command(LessonArguments arguments) {
  if (!arguments.name) {
    list_lessons(lessons());
    return kExitFinished;
  }
  const Lesson lesson = lesson_called(*arguments.name, lessons());
  if (arguments.prints_scenario) {
    fmt::print("{}", lesson.scenario);
    return kExitFinished;
  }
  arguments.scenario = fmt::format("{}.toml", lesson.name);
  ClockChoice clock(arguments);
  const std::size_t result = lesson.page.find(kResultHeading);
  // A warning may give the answer away, so the question comes first.
  ScenarioCommand command(arguments, parse_document(lesson.scenario, arguments.scenario), [&] {
    if (!arguments.json) ask_for_prediction(lesson.page.substr(0, result));
  });
  const int status = run_and_report(command, clock);
  if (arguments.json) return status;
  if (status != kExitFinished && !arguments.assignments.empty())
    fmt::print("\nThe expectations, and the text below, are about the lesson without --set.\n");
  fmt::print("{}", lesson.page.substr(result + kResultHeading.size()));
  return status;
}

}  // namespace sluice
