#include <gtest/gtest.h>

#include "engine/packet/lcores/eal.hpp"

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  sluice::start_eal({.workers = std::vector(2, sluice::usable_cpus())});
  return RUN_ALL_TESTS();
}
