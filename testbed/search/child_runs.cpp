#include "testbed/search/child_runs.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <boost/process/args.hpp>
#include <boost/process/child.hpp>
#include <boost/process/env.hpp>
#include <boost/process/error.hpp>
#include <boost/process/exe.hpp>
#include <boost/process/extend.hpp>
#include <boost/process/io.hpp>
#include <csignal>
#include <cstring>
#include <list>
#include <thread>

#include "core/error.hpp"
#include "core/text_file.hpp"

namespace sluice {
namespace {

namespace process = boost::process;

class ChildProcess {
 public:
  ChildProcess(std::size_t index, const std::string& program, const std::vector<std::string>& arguments,
               std::chrono::seconds longest)
      : index_(index), output_(memory_file()), log_(memory_file()) {
    // A child under mpirun must not take itself for one of its ranks.
    process::environment environment = boost::this_process::environment();
    for (const char* const name : {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"}) environment.erase(name);
    const auto in_child = [&](auto& executor) {
      executor.exe = program.c_str();  // `ps` still shows the name below
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      alarm(static_cast<unsigned>(longest.count()));
    };
    std::error_code error;
    child_ = process::child(process::exe = "sluice", process::args = arguments, environment,
                            process::std_out > output_.get(), process::std_err > log_.get(),
                            process::extend::on_exec_setup = in_child, error);
    if (error) throw RunError("cannot start a process: " + error.message());
  }
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  ~ChildProcess() {
    std::error_code ignored;
    if (child_.running(ignored) && kill(child_.id(), SIGKILL) == 0) child_.wait(ignored);
  }

  [[nodiscard]] std::size_t index() const { return index_; }

  /// Nothing while it runs.
  std::optional<ChildResult> result() {
    if (child_.running()) return std::nullopt;
    const int status = child_.native_exit_code();
    ChildResult result{contents_of(output_), {}, {}};
    result.runs = Figures::of_summary(result.summary);
    const auto was_signalled = [](const Figures& run) {
      return run.text("reason").ends_with(Outcome::kBySignal);
    };
    if (std::ranges::any_of(result.runs, was_signalled)) return ChildResult{{}, {}, Outcome::kBySignal};
    if (result.runs.empty())
      result.error = WIFSIGNALED(status) ? fmt::format("it was ended by {}", signal_name(WTERMSIG(status)))
                                         : last_error();
    return result;
  }

 private:
  using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

  static std::string signal_name(int signal) {
    const char* const name = sigabbrev_np(signal);
    return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", signal);
  }

  static File memory_file() {
    File file(fdopen(memfd_create("output", MFD_CLOEXEC), "w"), std::fclose);
    if (!file) throw RunError("cannot start a process: " + std::generic_category().message(errno));
    return file;
  }

  static std::string contents_of(const File& file) {
    return read_bytes(fmt::format("/proc/self/fd/{}", fileno(file.get())), kGiB);
  }

  [[nodiscard]] std::string last_error() const {
    constexpr std::string_view kMark = "sluice: error: ";
    const std::string log = contents_of(log_);
    const std::size_t mark = log.rfind(kMark);
    if (mark == std::string::npos) return "it left no results";
    return log.substr(mark + kMark.size(), log.find('\n', mark) - mark - kMark.size());
  }

  std::size_t index_;
  File output_;
  File log_;
  process::child child_;
};

std::vector<std::string> command_for(const SearchBase& base, const std::vector<std::string>& more) {
  std::vector<std::string> words{"run", base.scenario, "--json", "--no-try"};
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
      running.emplace_back(next, base.program, command_for(base, runs.assignments_of(next)), runs.longest);
    std::this_thread::sleep_for(2ms);
    running.remove_if([&](ChildProcess& child) {
      const std::optional<ChildResult> result = child.result();
      if (result && !base.must_stop()) runs.on_end(child.index(), *result);
      return result.has_value();
    });
  }
}

}  // namespace sluice
