#include "traffic-gen/workload/traces/aicb_file.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/spelling.hpp"
#include "core/text_file.hpp"

namespace sluice {
namespace {

bool is_aicb_policy(std::string_view word) {
  return word.starts_with("hybrid_") || is_among(word, {"micro", "data", "model", "distributed_inference"});
}

class AicbParser {
 public:
  AicbParser(const std::string& path, ImportReport& report) : path_(path), report_(report) {}

  AicbFile read() && {
    for_each_line(lower_case(read_plain_text(path_, kLargestTrace)), path_,
                  [this](std::string_view line, std::size_t number) {
                    line_ = number;
                    split_words(line, " \t:", words_);
                    if (!words_.empty()) read_line();
                  });
    if (!count_)
      throw InputError(path_ +
                       ": expected a policy such as HYBRID_TRANSFORMER_FWD_IN_BCKWD, and on the next line a "
                       "count of rows");
    if (file_.layers.size() < *count_)
      throw InputError(fmt::format("{}: it has {} rows under a count of {}; is the file truncated?", path_,
                                   file_.layers.size(), *count_));
    for (const auto& [index, mark] : marks_) {
      if (index >= file_.layers.size())
        throw InputError(fmt::format("{}: a checkpoint is at row {}, and the rows are 0 to {}", path_, index,
                                     file_.layers.size() - 1));
      file_.layers[index].*mark = true;
    }
    return std::move(file_);
  }

 private:
  [[nodiscard]] ImportReport::Place here() const {
    return [this] { return fmt::format("{}:{}", path_, line_); };
  }

  /// Python writes some with a point.
  [[nodiscard]] std::int64_t integer(std::size_t word, std::string_view what, std::int64_t most) const {
    if (word >= words_.size())
      throw InputError(fmt::format("the line ends where {} should be; is the file truncated?", what));
    const std::optional<double> value = number_in(words_[word]);
    if (!value || *value < 0 || *value > static_cast<double>(most))
      throw InputError(
          fmt::format("expected {}, from 0 to {}, but found {}", what, most, excerpt(words_[word])));
    return std::llround(*value);
  }

  void read_line() {
    if (!has_policy_)
      return is_aicb_policy(words_[0]) ? read_settings() : report_.skipped("lines above the policy", here());
    if (!count_) {
      count_ = integer(0, "the count of rows", 10'000'000);
      if (count_ == 0) throw InputError("the count of rows is 0, so there is nothing to run");
      return;
    }
    if (file_.layers.size() == *count_)
      return report_.skipped("lines beyond the count of rows, which SimAI does not read either", here());
    using Group = AicbFile::Group;
    file_.layers.push_back({phase_at(2, Group::kTensor), phase_at(5, Group::kTensor),
                            phase_at(8, Group::kData), time_at(11), line_});
    if (words_[1] != "-1")
      report_.skipped("dependencies in the second column, which SimAI does not follow either", here());
    report_.skipped("words beyond a row's twelve", here(), std::ssize(words_) - 12);
  }

  void read_settings() {
    has_policy_ = true;
    const std::string_view policy = words_[0];
    if (policy.starts_with("hybrid_") && !policy.starts_with("hybrid_transformer"))
      throw InputError(
          fmt::format("the policy {} takes its groups from the dimensions of ASTRA-sim's network, which "
                      "the file does not have",
                      excerpt(policy)));
    file_.is_micro_benchmark = policy == "micro";
    for (std::size_t at = 1; at < words_.size(); ++at) {
      const std::string_view key = words_[at];
      const auto next = [&] {
        return static_cast<Rank>(integer(++at, fmt::format("a value for {}", key), kMostHosts));
      };
      if (key == "checkpoints" || key == "checkpoint_initiates") {
        for (Rank left = next(); left > 0; --left)
          marks_.emplace_back(
              next(), key == "checkpoints" ? &AicbFile::Layer::is_checkpoint : &AicbFile::Layer::recomputes);
      } else if (is_among(key, {"model_parallel_npu_group", "ep", "pp", "all_gpus"})) {
        set_count(key, next());
      } else if (!number_in(key)) {
        report_.unused("settings", key, here());
      }
    }
  }

  /// 0 stands for none.
  void set_count(std::string_view key, Rank count) {
    if (count == 0) return;
    if (key == "model_parallel_npu_group") file_.tensor = count;
    if (key == "ep") file_.experts = count;
    if (key == "pp") file_.stages = count;
    if (key == "all_gpus") file_.gpus = count;
  }

  [[nodiscard]] Time time_at(std::size_t word) const {
    return 1ns * integer(word, "nanoseconds", kind::kLongestTime / 1ns);
  }

  AicbFile::Phase phase_at(std::size_t first, AicbFile::Group usual) {
    AicbFile::Phase phase{time_at(first), {}, usual, integer(first + 2, "a size in bytes", kTiB)};
    std::string_view name = words_[first + 1];
    if (name == "none") {
      if (phase.size > 0) report_.skipped("sizes beside NONE", here());
      return phase;
    }
    for (const auto& [ending, group] :
         {std::pair<std::string_view, AicbFile::Group>("_dp_ep", AicbFile::Group::kExpertReplicas),
          {"_ep", AicbFile::Group::kExpert}}) {
      if (!name.ends_with(ending)) continue;
      name.remove_suffix(ending.size());
      phase.group = group;
    }
    const auto known =
        std::ranges::find_if(operations_, [&](const std::string& each) { return same_name(each, name); });
    if (known == operations_.end()) {
      report_.unused("collectives", words_[first + 1], here());
    } else if (phase.size == 0) {
      report_.skipped("collectives of 0 bytes", here());
    } else {
      phase.operation = static_cast<Operation>(known - operations_.begin());
    }
    return phase;
  }

  const std::string& path_;
  ImportReport& report_;
  std::vector<std::string> operations_ = operation_names();
  AicbFile file_;
  std::size_t line_ = 0;
  std::vector<std::string_view> words_;
  bool has_policy_ = false;
  std::optional<std::size_t> count_;
  std::vector<std::pair<std::size_t, bool AicbFile::Layer::*>> marks_;
};

}  // namespace

AicbFile AicbFile::read(const std::string& path, ImportReport& report) {
  return AicbParser(path, report).read();
}

bool looks_like_aicb(std::string_view start) {
  std::vector<std::string_view> words;
  split_words(start.substr(0, 4 * kKiB), " \t\n", words);
  return std::ranges::any_of(words, is_aicb_policy) && std::ranges::count(words, "-1") > 0;
}

}  // namespace sluice
