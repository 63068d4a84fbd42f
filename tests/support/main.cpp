// GoogleTest's brief output, with each reason for skipping told once, so that a failure is not buried.

#include <gmock/gmock.h>

#include <iostream>
#include <set>
#include <string>

namespace {

class BriefPrinter final : public testing::EmptyTestEventListener {
  void OnTestPartResult(const testing::TestPartResult& part) override {
    if (part.failed()) std::cout << part << std::endl;
    if (part.skipped() && reasons_.insert(part.message()).second)
      std::cout << "skipped: " << part.message() << std::endl;
  }

  void OnTestEnd(const testing::TestInfo& test) override {
    if (test.result()->Failed())
      std::cout << "[  FAILED  ] " << test.test_suite_name() << '.' << test.name() << std::endl;
  }

  void OnTestIterationEnd(const testing::UnitTest& all, int /*iteration*/) override {
    std::cout << all.successful_test_count() << " passed, " << all.skipped_test_count() << " skipped, "
              << all.failed_test_count() << " failed" << std::endl;
  }

  std::set<std::string> reasons_;
};

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  if (GTEST_FLAG_GET(brief)) {
    testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
    delete listeners.Release(listeners.default_result_printer());
    listeners.Append(new BriefPrinter);
  }
  return RUN_ALL_TESTS();
}
