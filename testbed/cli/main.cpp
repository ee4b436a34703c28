#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <cstdio>

#include "core/error.hpp"
#include "core/spelling.hpp"
#include "testbed/cli/commands.hpp"

namespace sluice {
namespace {

CLI::App* add_scenario_command(CLI::App& app, const char* name, const char* purpose,
                               ScenarioArguments& arguments) {
  CLI::App* const command = app.add_subcommand(name, purpose);
  command->add_option("SCENARIO", arguments.scenario, "A TOML file; `sluice list` shows its keys")
      ->required();
  command
      ->add_option("--set", arguments.assignments,
                   "Override a key, such as job.train.size=1GiB; may be repeated")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  command->add_option("--variant", arguments.variants, "Run only this variant; may be repeated")
      ->type_name("NAME")
      ->allow_extra_args(false);
  command->add_option("--out", arguments.out, "Keep the summary, CSV tables and resolved scenario here")
      ->type_name("DIR");
  command->add_flag("--json", arguments.json, "Print the summary as JSON, not as a table");
  return command;
}

CLI::App* add_run(CLI::App& app, RunArguments& arguments) {
  CLI::App* const run =
      add_scenario_command(app, "run", "Run a scenario and compare its variants", arguments);
  run->add_flag("--live", arguments.live, "Run in real time on two cores, not on the virtual clock");
  run->add_option("--dilate", arguments.dilate, "Run live, N times slower than real time")->type_name("N");
  return run;
}

/// CLI11 names the word that it did not expect, but not what was meant.
std::string advice_on(const CLI::App& app) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  const CLI::App& command = chosen.empty() ? app : *chosen.front();
  std::vector<std::string> known;
  for (const CLI::App* each : command.get_subcommands({})) known.push_back(each->get_name());
  for (const CLI::Option* option : command.get_options()) known.push_back(option->get_name());
  for (const std::string& word : command.remaining()) {
    const std::string closest = closest_name(word.substr(0, word.find('=')), known);
    if (!closest.empty()) return fmt::format("did you mean {}?", closest);
  }
  return fmt::format("see sluice {}--help", chosen.empty() ? "" : command.get_name() + " ");
}

int dispatch(int argc, char** argv) {
  CLI::App app("Sluice: a lossless RoCEv2 fabric in software.", "sluice");
  app.set_version_flag("--version", "sluice " SLUICE_VERSION);
  app.require_subcommand(0, 1);
  RunArguments run_arguments;
  const CLI::App* const run = add_run(app, run_arguments);
  BenchArguments bench_arguments;
  CLI::App* const bridge =
      add_scenario_command(app, "switch", "Run its switches on real ports", bench_arguments);
  CLI::App* const gen = add_scenario_command(app, "gen", "Run its hosts on real ports", bench_arguments);
  gen->add_option("--hosts", bench_arguments.hosts, "Only these, such as 0-3")->type_name("LIST");
  for (CLI::App* const command : {bridge, gen}) command->footer("Arguments after -- go to DPDK's EAL.");
  char** const end = argv + argc;
  char** const divider = std::find(argv, end, std::string_view("--"));
  if (divider != end) bench_arguments.eal_arguments.assign(divider + 1, end);
  ListArguments list_arguments;
  CLI::App* const list = app.add_subcommand("list", "Show every setting with its default");
  list->add_flag("--markdown", list_arguments.markdown, "As the reference page of the manual");
  try {
    app.parse(static_cast<int>(divider - argv), argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ExtrasError&) {
    throw InputError(
        fmt::format("unknown command or argument \"{}\"; {}", app.remaining(true).front(), advice_on(app)));
  } catch (const CLI::ParseError& error) {
    throw InputError(fmt::format("{}; {}", error.what(), advice_on(app)));
  }
  if (bridge->parsed()) return switch_command(bench_arguments);
  if (gen->parsed()) return gen_command(bench_arguments);
  if (divider != end) throw InputError("only switch and gen take arguments after --");
  if (run->parsed()) return run_command(run_arguments);
  if (list->parsed()) return list_command(list_arguments);
  fmt::print(stderr, "{}", app.help());
  return kExitBadInput;
}

int run_program(int argc, char** argv) {
  spdlog::set_default_logger(spdlog::stderr_color_mt("sluice"));
  spdlog::set_pattern("%n: %^%l%$: %v");
  try {
    const int status = dispatch(argc, argv);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      throw RunError("cannot write to standard output");
    return status;
  } catch (const InputError& error) {
    spdlog::error("{}", error.what());
    return kExitBadInput;
  } catch (const std::bad_alloc&) {
    spdlog::error("out of memory");
  } catch (const std::exception& error) {
    spdlog::error("{}", error.what());
  }
  return kExitUnfinished;
}

}  // namespace
}  // namespace sluice

int main(int argc, char** argv) { return sluice::run_program(argc, argv); }
