#pragma once

#include <fmt/format.h>

#include <stdexcept>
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

}  // namespace opbench
