// The parts of a sweep that need no child process.
#include <gmock/gmock.h>
#include <unistd.h>

#include "analysis/report/output_folder.hpp"
#include "analysis/report/summary_json.hpp"
#include "testbed/search/sweep_results.hpp"

namespace sluice::test {
namespace {

TEST(Sweep, RangesStopGrowingAtTheMostPoints) {
  Grid full;
  full.add_axis("seed=1..50000,50001..100000");
  EXPECT_EQ(full.size(), Grid::kMostPoints);
  // It never comes to the last value, which has a fault of its own.
  EXPECT_THAT([] { Grid().add_axis("seed=1..50000,50001..100001,2..1"); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("at most 100000 points")));
}

TEST(Sweep, AFigureThatIsNamedTwiceCountsEachRunOnce) {
  const std::filesystem::path folder = testing::TempDir() + "sluice-sweep-" + std::to_string(getpid());
  std::filesystem::create_directories(folder);
  write_whole_file(folder / "s.toml", "seed = 1");
  const PointStore store(folder, {.scenario = folder / "s.toml"});
  Grid grid;
  grid.add_axis("seed=1..3");
  for (std::size_t point = 0; point < grid.size(); ++point) {
    RunResult result;
    result.totals.drops = static_cast<std::int64_t>(point);
    store.keep(grid.assignments_at(point), {summary_json({&result, 1}, {}), {Figures(result)}, {}});
  }
  const std::string once = SweepResults(grid, store, {"totals.drops"}).means_csv();
  EXPECT_THAT(once, testing::HasSubstr("totals.drops,3,3,1,"));
  EXPECT_EQ(SweepResults(grid, store, {"totals.drops", "totals.drops"}).means_csv(), once);
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace sluice::test
