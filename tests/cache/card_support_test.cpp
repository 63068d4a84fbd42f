#include "device/card_support.hpp"

#include <gmock/gmock.h>

namespace imgcache::detail {
namespace {

using testing::HasSubstr;

std::string refusal(int capability, std::string_view architectures, int driver_version = 13000) {
  return why_unusable({.capability = capability, .driver_version = driver_version}, {architectures, 12090})
      .value_or("");
}

TEST(CardSupportTest, MachineCodeServesItsFamilyWithAnOlderDriver) {
  for (const int capability : {75, 80, 86, 89, 90, 100, 103, 120, 121})
    EXPECT_EQ(refusal(capability, "75-real 80-real 90 100-real 120-real", 12000), "") << capability;
}

TEST(CardSupportTest, PtxServesLaterCardsWithADriverAsNewAsTheToolkit) {
  EXPECT_EQ(refusal(120, "80-real 90"), "");
  EXPECT_EQ(refusal(90, "75-virtual", 12090), "");
  EXPECT_THAT(refusal(120, "80-real 90", 12080), HasSubstr("update the driver"));
  EXPECT_THAT(refusal(90, "90-virtual", 12080), HasSubstr("update the driver"));
}

TEST(CardSupportTest, ACardWithoutCodeIsToldHowToGetSome) {
  EXPECT_THAT(refusal(86, "90"), HasSubstr("-DCMAKE_CUDA_ARCHITECTURES=86"));
  EXPECT_THAT(refusal(80, "86"), HasSubstr("code only for 86"));
  EXPECT_THAT(refusal(90, "80-real"), HasSubstr("code only for"));
  EXPECT_THAT(refusal(103, "90a 100a"), HasSubstr("code only for"));
  EXPECT_THAT(refusal(120, "100f"), HasSubstr("code only for"));
  EXPECT_EQ(refusal(103, "100f"), "");
  EXPECT_EQ(refusal(90, "90a-real"), "");
  EXPECT_EQ(refusal(86, "all-major"), "");
}

TEST(CardSupportTest, OldCardsAndThoseWithoutPoolsAreRefused) {
  EXPECT_THAT(refusal(70, "70 90"), HasSubstr("7.0, and imgcache needs 7.5"));
  EXPECT_THAT(why_unusable({.capability = 90, .has_memory_pools = false}, {"90"}).value(),
              HasSubstr("memory pools"));
  EXPECT_THAT(why_unusable({.capability = 90, .prohibited = true}, {"90"}).value(), HasSubstr("prohibited"));
}

}  // namespace
}  // namespace imgcache::detail
