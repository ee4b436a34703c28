// The fuzzers' seeds, and the inputs with which they found faults.
#include <gtest/gtest.h>

#include <filesystem>

#include "core/text_file.hpp"
#include "tests/fuzz/targets.hpp"

namespace sluice {
namespace {

TEST(Fuzzing, EveryKeptInputIsTakenOrRefused) {
  for (const auto& [name, feed] : fuzz::targets()) {
    int inputs = 0;
    for (const auto& file : std::filesystem::directory_iterator("tests/fuzz/corpus/" + name)) {
      EXPECT_NO_THROW(feed(read_bytes(file.path(), kMiB))) << file.path();
      ++inputs;
    }
    EXPECT_GT(inputs, 0) << name;
  }
}

}  // namespace
}  // namespace sluice
