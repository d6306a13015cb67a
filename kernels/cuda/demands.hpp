#pragma once

#include <cstdint>

#include "kernels/cuda/plan.hpp"

namespace opbench::cuda {

enum class Kernel : std::uint8_t { short_rows, long_rows, private_tiles, shared_tiles };

// What a plan asks of the hardware, in terms that all the kernels share.
struct Demands {
  Kernel kernel = Kernel::short_rows;
  double reread = 0;           // the share of x that is read twice
  double bytes_in_flight = 0;  // for each block

  // For each thread, idle lanes included.
  double elements = 0;
  double accesses = 0;  // loads that bring those elements to registers
  double slices = 1;    // statistics that it finishes
  double merges = 0;    // of statistics from its own block
  double team_merges = 0;
  double staged_elements = 0;
  double bank_conflicts = 0;

  // Extra memory transactions, roughly as shares of the whole.
  double strip_ends = 0;
  double split_lines = 0;
  double split_sectors = 0;
  double store_sectors = 0;  // beyond those that the bytes fill
  double store_lines = 0;
};

Demands demands_of(const Workload& work, const Plan& plan);

}  // namespace opbench::cuda
