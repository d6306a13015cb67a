#include "kernels/cuda/band_cost.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "kernels/arithmetic.hpp"
#include "kernels/cuda/candidates.hpp"
#include "kernels/cuda/gradient_network.hpp"
#include "kernels/cuda/norm_network.hpp"

namespace opbench::cuda {

BandFeatures cost_terms(const BandWork& work, const BandPlan& plan, const DeviceLimits& device) {
  const auto when = [](bool condition) { return condition ? 1.0 : 0.0; };
  const auto blocks = static_cast<double>(plan.row_blocks());
  const double resident = resident_blocks(work, plan, device);
  const double room = std::max<double>(1, resident_teams(work, plan, device) * plan.team.size);
  const double waves = std::ceil(blocks / room);
  const double usable = std::max(1.0, room / resident);  // multiprocessors
  const double busiest = std::ceil(blocks / usable);     // blocks on one of them, in all
  const double sharing = std::min(busiest, resident);    // and at once
  const double turns = plan.turns * plan.team.rounds;
  const double packs = ceil_div(plan.chunk, plan.lanes);
  const double columns = plan.chunk * plan.width;
  const double elements = static_cast<double>(work.rows * work.cols) / device.multiprocessors;
  const double turn_elements = columns * plan.rows_at_once();
  const double loose = when(work.cols % plan.width != 0);
  using std::log;
  return {// The work.
          log(elements * work.bytes_per_element), log(work.cols * work.bytes_per_element),
          log(work.bytes_per_element), when(work.element_bytes == 2), when(work.inputs == 2),
          when(work.results != Results::floats), when(work.reductions > 1), log(work.tables), loose,
          // A thread and a block.
          when(plan.width == 1), log(plan.packs * plan.width), log(packs * plan.lanes / plan.chunk),
          log(plan.lanes), when(plan.lanes > kWarp),
          1 / (1.0 * plan.lanes * plan.width * work.element_bytes), log(plan.threads),
          log(std::ceil(columns / plan.threads)), when(plan.period > 1),
          log(plan.shared_bytes * sharing),
          // Teams.
          when(plan.team.size > 1), log(plan.team.size), when(plan.team.spans_grid),
          when(plan.team.size * plan.lanes > kMostPosts * kWarp),
          // Over time and the device.
          log(turns), 1 / turns, when(plan.ahead > 0), when(plan.ahead > 1), log(waves), 1 / waves,
          log(sharing), log(sharing * plan.threads),
          log(sharing * turn_elements * work.inputs * work.element_bytes),
          log(busiest * turns * turn_elements / elements),
          log(waves * turns * sharing * turn_elements / elements),
          std::min(2.0, room / blocks - 1 - when(waves > 1)),
          // A gradient's sums of columns.
          when(plan.column_blocks > 0), std::log1p(plan.column_blocks * plan.threads / 2e4),
          std::log1p(1.0 * work.rows * plan.column_lanes / plan.threads),
          std::log1p(plan.column_lanes), log(plan.parameter_parts()),
          log(1.0 * plan.parameter_parts() / work.rows)};
}

double plan_cost(const BandWork& work, const BandPlan& plan, const DeviceLimits& device) {
  static_assert(std::max(norm_plans::kLowest.size(), gradient_plans::kLowest.size()) <=
                std::tuple_size_v<BandFeatures>);
  const bool is_gradient = work.results == Results::gradients;
  return (is_gradient ? gradient_plans::kNetwork
                      : norm_plans::kNetwork)(cost_terms(work, plan, device));
}

BandPlan best_plan(const BandWork& work, const DeviceLimits& device) {
  return cheapest(candidate_plans(work, device),
                  [&](const BandPlan& plan) { return plan_cost(work, plan, device); });
}

BandPlans::BandPlans(const BandWork& work, const DeviceLimits& device) : planned(work) {
  if (work.rows == 0) return;
  for (const bool is_aligned : {true, false}) {
    planned.aligned = is_aligned;
    (is_aligned ? aligned : unaligned) = best_plan(planned, device);
  }
}

const BandPlan& BandPlans::for_work(const BandWork& work) const {
  if (work.inputs > planned.inputs || work.tables > planned.tables ||
      work.results != planned.results)
    throw std::invalid_argument("the kernel was planned for other tensors");
  return work.aligned ? aligned : unaligned;
}

}  // namespace opbench::cuda
