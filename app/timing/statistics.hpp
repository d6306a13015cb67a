#pragma once

#include <span>

namespace opbench {

struct Summary {
  double median = 0;
  // Half the width of the median's 95% confidence interval, as a share of the median. It is
  // infinite for a single sample, and the whole range for fewer than nine.
  double noise = 0;
};

// There must be at least one sample.
Summary summarize(std::span<const double> samples);

}  // namespace opbench
