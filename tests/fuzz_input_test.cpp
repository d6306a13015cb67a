// The fuzzer's seeds, and what it has found. Those named "good-..." must be read, and the rest
// refused with a message.

#include <gtest/gtest.h>

#include <filesystem>

#include "tests/fuzz/readers.hpp"
#include "tests/support/program.hpp"

namespace opbench::test {
namespace {

TEST(FuzzInputs, AreReadOrRefused) {
  for (const std::string reader : {"shape", "spec", "result", "npy"}) {
    for (const auto& file : std::filesystem::directory_iterator("tests/fuzz/inputs/" + reader)) {
      EXPECT_EQ(read_as(reader, read_text(file.path())),
                file.path().filename().string().starts_with("good-"))
          << file;
    }
  }
}

}  // namespace
}  // namespace opbench::test
