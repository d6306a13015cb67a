#pragma once

#include <gmock/gmock.h>

#include <string>

#include "reference/usage_error.hpp"

namespace opbench::test {

using ::testing::HasSubstr;
using ::testing::Not;

// The message of the UsageError that `action` throws, or nothing.
template <class Action>
std::string refusal(Action action) {
  try {
    action();
    return {};
  } catch (const UsageError& error) {
    return error.what();
  }
}

}  // namespace opbench::test
