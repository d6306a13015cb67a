#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>

#include "app/result/result.hpp"
#include "app/verify/recording.hpp"

namespace opbench {

// Fills outputs before a run. It is a NaN in every float type, with a payload that arithmetic
// does not produce, so "never written" can be told from a computed NaN.
inline constexpr std::uint16_t kPoison = 0xffa5;

struct Verdict {
  Errors errors;
  std::string fault;  // empty if every element is within its bound
};

// Compares each output element of `tensors` with the reference's for their inputs.
Verdict verify(const Case& test, std::span<const HostTensor> tensors,
               const std::set<std::size_t>& ignored = {}, RecordedReference* recorded = nullptr);

}  // namespace opbench
