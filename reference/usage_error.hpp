#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace opbench {

// The request itself is at fault, as opposed to a sound request that could not be run.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class Error = UsageError, class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error(fmt::format(format, std::forward<Arguments>(arguments)...));
}

// Runs `action`, and puts `place` before the message of any UsageError from it.
template <class Action>
void in_place(const std::string& place, Action action) {
  try {
    action();
  } catch (const UsageError& error) {
    if (place.empty()) throw;
    fail("{}: {}", place, error.what());
  }
}

}  // namespace opbench
