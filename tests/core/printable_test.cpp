
#include <gtest/gtest.h>
#include <imgcache/core/printable.hpp>

namespace imgcache::detail {
namespace {

TEST(PrintableTest, ShowsControlsAsText) {
  EXPECT_EQ(printable("a\x1b[2J\r\n\x7f"), R"(a\x1b[2J\x0d\x0a\x7f)");
  EXPECT_EQ(printable("\xc2\x9b \xe2\x80\xae \xe2\x81\xa6"), R"(\u009b \u202e \u2066)");
  EXPECT_EQ(printable("a\tb\n", "\n"), "a\\x09b\n");
}

TEST(PrintableTest, ShowsBytesThatAreNoUtf8AsText) {
  EXPECT_EQ(printable("\x9b \xc0\x9b \xe2\x80"), R"(\x9b \xc0\x9b \xe2\x80)");
}

TEST(PrintableTest, KeepsLetters) { EXPECT_EQ(printable("3 Å, 粒子 🔬\\"), "3 Å, 粒子 🔬\\"); }

}  // namespace
}  // namespace imgcache::detail
