#include "core/registry.hpp"

#include <gmock/gmock.h>

namespace sluice {
namespace {

struct SorterKind {
  const char* summary;
  bool is_stable = false;
};

const bool kSorters = Registry<SorterKind>::add("quick-sort", {"fast."}) &&
                      Registry<SorterKind>::add("merge-sort", {"steady.", true}) &&
                      Registry<SorterKind>::add("bubble", {"slow.", true});

TEST(Registry, ListsItsAlgorithmsInOrderAndByTrait) {
  ASSERT_TRUE(kSorters);
  EXPECT_THAT(Registry<SorterKind>::names(), testing::ElementsAre("bubble", "merge-sort", "quick-sort"));
  EXPECT_EQ(Registry<SorterKind>::quoted_names(&SorterKind::is_stable), R"("bubble" or "merge-sort")");
  EXPECT_EQ(Registry<SorterKind>::summaries(), " bubble: slow. merge-sort: steady. quick-sort: fast.");
  EXPECT_FALSE(Chosen<SorterKind>("quick-sort")->is_stable);
}

TEST(Registry, RefusesANameThatAUserCouldNotTellApart) {
  EXPECT_THROW(Registry<SorterKind>::add("Quick_Sort", {""}), std::logic_error);
  EXPECT_EQ(Registry<SorterKind>::find("Quick_Sort")->first, "quick-sort");
  EXPECT_EQ(Registry<SorterKind>::find("heap"), nullptr);
}

}  // namespace
}  // namespace sluice
