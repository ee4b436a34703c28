// The tests of a switch. docs/testing.md says how each is done and judged.
#pragma once

#include "testbed/tester/switch/lossless_buffer.hpp"

namespace sluice::tester {

/// The switch under test, with what has been measured of it so far.
struct SwitchUnderTest {
  explicit SwitchUnderTest(SwitchTester& of_tester) : tester(of_tester), survey(tester), buffer(survey) {}

  SwitchTester& tester;
  Survey survey;
  LosslessBuffer buffer;
  std::map<Bytes, Throughput> throughputs;  ///< by frame size, on the survey's path
};

/// Makes the switch when a test first needs it, so that the tests can be listed without a bench.
using SwitchSource = std::function<SwitchUnderTest&()>;

/// For a test that takes the switch and then `arguments`.
template <class Run, class... Arguments>
std::function<Judgement()> on_switch(const SwitchSource& source, Run run, Arguments... arguments) {
  return [=] {
    SwitchUnderTest& device = source();
    Judgement judgement{};
    try {
      judgement = run(device, arguments...);
    } catch (const Failed& failure) {
      judgement = {Verdict::kFail, failure.what()};
    }
    // A cable that was pulled is no fault of the switch's.
    if (judgement.verdict == Verdict::kFail && device.tester.bench().is_real()) device.tester.fence_all();
    return judgement;
  };
}

/// `frame_sizes` leave out the FCS.
std::vector<Test> rfc2544_tests(const SwitchSource& source, const std::vector<Bytes>& frame_sizes);
std::vector<Test> rfc8239_tests(const SwitchSource& source);
std::vector<Test> pfc_tests(const SwitchSource& source);
std::vector<Test> ecn_tests(const SwitchSource& source);
std::vector<Test> watchdog_tests(const SwitchSource& source);

}  // namespace sluice::tester
