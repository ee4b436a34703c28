#include "tests/bench/instruments.hpp"

#include <fmt/format.h>

#include <vector>

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 3 && words[0] == "steps") {
    sluice::bench::step_switch(words[1], std::stoll(words[2]));
  } else if (words.size() == 3 && words[0] == "latency") {
    sluice::bench::time_round_trips(std::span(words).subspan(1));
  } else if (words.size() == 2 && words[0] == "sink") {
    sluice::bench::count_and_acknowledge(std::span(words).subspan(1));
  } else {
    throw std::invalid_argument("usage: instruments steps RATE FRAMES | latency DEVICE DEVICE | sink DEVICE");
  }
  return 0;
} catch (const std::exception& error) {
  (void)std::fputs(error.what(), stderr);
  return 2;
}
