#pragma once

// The cases that `check` tries.

#include <array>
#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "app/check/assumptions.hpp"
#include "app/spec/case.hpp"

namespace opbench {

// One of an operator's Extents, or of [outer, dim, inner].
struct Extent {
  static constexpr std::size_t kOuter = 0;
  static constexpr std::size_t kDim = 1;
  static constexpr std::size_t kInner = 2;

  std::size_t index;
  std::string name;  // as the user's call would have it
};

class Probes {
 public:
  // `bases` give everything but the shape, values and alignment. With `fixed_shape` they give the
  // shape too; otherwise the extents vary that the kernel is told about.
  Probes(std::vector<Case> bases, bool fixed_shape, const Assumptions& assumptions);

  [[nodiscard]] const std::vector<Extent>& extents() const { return extents_; }
  static Sizes sizes_of(const Case& test);
  // In elements, or what takes as long.
  static double work_of(const Case& test);
  // Only the sizes that vary are taken.
  [[nodiscard]] Case resized(Case test, const Sizes& sizes) const;

  // A random allowed case of at most about this many elements, if one can be found.
  std::optional<Case> next(std::int64_t most_elements);

  // Cases past 2^31 elements, by many slices and by a long one, as far as they are allowed.
  std::vector<Case> huge();

  // Sizes on and next to the limits of vectors, warps, tiles and grids, rising.
  static const std::vector<std::int64_t>& edges();

 private:
  std::int64_t random_size(std::int64_t most);
  std::optional<Sizes> random_sizes(std::int64_t room);
  void add_hardship(Case& test);
  template <class List>
  const auto& pick(const List& list) {
    return list[random_() % list.size()];
  }

  std::vector<Case> bases_;
  const Assumptions* assumptions_;
  std::vector<Extent> extents_;
  bool strided_ = false;
  std::mt19937_64 random_;
  std::int64_t count_ = 0;
};

}  // namespace opbench
