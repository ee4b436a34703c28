#include "testbed/search/child_runs.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <list>
#include <thread>

#include "core/error.hpp"
#include "core/text_file.hpp"

namespace sluice {
namespace {

/// A child under mpirun must not take itself for one of its ranks.
std::vector<char*> environment_without_mpi() {
  std::vector<char*> kept;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("OMPI_COMM_WORLD_")) kept.push_back(*entry);
  }
  kept.push_back(nullptr);
  return kept;
}

class ChildProcess {
 public:
  ChildProcess(std::size_t index, std::vector<std::string> arguments, std::chrono::seconds longest)
      : index_(index), output_(memfd_create("output", MFD_CLOEXEC)), log_(memfd_create("log", MFD_CLOEXEC)) {
    std::vector<char*> words(arguments.size() + 1);
    std::ranges::transform(arguments, words.begin(), [](std::string& word) { return word.data(); });
    const std::vector<char*> environment = environment_without_mpi();
    pid_ = output_ < 0 || log_ < 0 ? -1 : fork();
    if (pid_ < 0) throw RunError("cannot start a process: " + std::generic_category().message(errno));
    if (pid_ > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(static_cast<unsigned>(longest.count()));
    dup2(output_, STDOUT_FILENO);
    dup2(log_, STDERR_FILENO);
    execve("/proc/self/exe", words.data(), environment.data());
    _exit(EXIT_FAILURE);
  }
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() {
    if (pid_ > 0 && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
    close(output_);
    close(log_);
  }

  [[nodiscard]] std::size_t index() const { return index_; }

  /// Nothing while it runs.
  std::optional<ChildResult> result() {
    int status = 0;
    if (waitpid(pid_, &status, WNOHANG) != pid_) return std::nullopt;
    pid_ = -1;
    ChildResult result{contents_of(output_), {}, {}};
    result.runs = Figures::of_summary(result.summary);
    const auto was_signalled = [](const Figures& run) {
      return run.text("reason").ends_with(RunMonitor::interrupted({}).reason);
    };
    if (std::ranges::any_of(result.runs, was_signalled))
      return ChildResult{{}, {}, RunMonitor::interrupted({}).reason};
    if (result.runs.empty())
      result.error = WIFSIGNALED(status) ? fmt::format("it was ended by {}", signal_name(WTERMSIG(status)))
                                         : last_error();
    return result;
  }

 private:
  static std::string signal_name(int signal) {
    const char* const name = sigabbrev_np(signal);
    return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", signal);
  }

  static std::string contents_of(int file) { return read_bytes(fmt::format("/proc/self/fd/{}", file), kGiB); }

  [[nodiscard]] std::string last_error() const {
    constexpr std::string_view kMark = "sluice: error: ";
    const std::string log = contents_of(log_);
    const std::size_t mark = log.rfind(kMark);
    if (mark == std::string::npos) return "it left no results";
    return log.substr(mark + kMark.size(), log.find('\n', mark) - mark - kMark.size());
  }

  std::size_t index_;
  int output_;
  int log_;
  pid_t pid_ = -1;
};

std::vector<std::string> command_for(const SearchBase& base, const std::vector<std::string>& more) {
  std::vector<std::string> words{"sluice", "run", base.scenario, "--json", "--no-try"};
  for (const std::string& plugin : base.plugins) words.push_back("--plugin=" + plugin);
  for (const std::string& variant : base.variants) words.push_back("--variant=" + variant);
  for (const std::string& assignment : base.with(more)) words.push_back("--set=" + assignment);
  return words;
}

}  // namespace

std::vector<std::string> SearchBase::with(const std::vector<std::string>& more) const {
  std::vector<std::string> all = assignments;
  all.insert(all.end(), more.begin(), more.end());
  return all;
}

void run_children(const SearchBase& base, const ChildRuns& runs) {
  // If whatever started this process ignored the signal, waitpid() would never report a child's end.
  (void)std::signal(SIGCHLD, SIG_DFL);
  std::list<ChildProcess> running;
  for (std::size_t next = 0; (next < runs.count || !running.empty()) && !base.must_stop();) {
    for (; next < runs.count && running.size() < base.jobs; ++next)
      running.emplace_back(next, command_for(base, runs.assignments_of(next)), runs.longest);
    std::this_thread::sleep_for(2ms);
    running.remove_if([&](ChildProcess& child) {
      const std::optional<ChildResult> result = child.result();
      if (result && !base.must_stop()) runs.on_end(child.index(), *result);
      return result.has_value();
    });
  }
}

}  // namespace sluice
