#pragma once

#include <gtest/gtest.h>

#include <imgcache/core/error.hpp>
#include <optional>

#include "interop/headless_gl.hpp"

namespace imgcache::test {

/// A test with a current OpenGL context that needs no GPU. It must leave no OpenGL error.
class OnMesa : public testing::Test {
 protected:
  void SetUp() override {
    try {
      gl.emplace(surfaceless_display());
    } catch (const DeviceUnavailable& error) {
      GTEST_SKIP() << error.what();
    }
  }

  void TearDown() override { EXPECT_EQ(glGetError(), GL_NO_ERROR); }

  std::optional<HeadlessGl> gl;
};

}  // namespace imgcache::test
