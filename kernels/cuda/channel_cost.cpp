// Ranks channel plans. The cost orders one case's plans, and is not a prediction of their times.

#include <algorithm>
#include <cmath>

#include "kernels/cuda/candidates.hpp"
#include "kernels/cuda/channel_network.hpp"
#include "kernels/cuda/channel_plan.hpp"

namespace opbench::cuda {

namespace {

double rounds_of_merging(const ChannelLayout& side_by_side, const ChannelPlan& plan) {
  const StripMerging merging(side_by_side, plan);
  return merging.entries * std::max(1.0 / kWarp, 1.0 * merging.merged / plan.threads);
}

}  // namespace

std::array<double, 36> cost_terms(const ChannelWork& work, const ChannelPlan& plan,
                                  const DeviceLimits& device) {
  const auto when = [](bool condition) { return condition ? 1.0 : 0.0; };
  const bool runs = plan.in_runs;
  const ChannelLayout layout = runs ? work.layout : work.side_by_side(plan.fold);
  const bool cluster = plan.team.size > 1 && !plan.team.spans_grid;
  const auto blocks = static_cast<double>(plan.blocks());
  const double resident = resident_blocks(plan, device);
  const double usable =
      cluster ? std::max(1, device.clusters_of_size.at(plan.team.size) * plan.team.size)
              : device.multiprocessors;
  const double waves = std::ceil(blocks / (resident * usable));
  const double busiest = std::ceil(blocks / usable);   // blocks on one multiprocessor, in all
  const double sharing = std::min(busiest, resident);  // and at once
  const double elements = static_cast<double>(layout.elements()) / device.multiprocessors;
  const double step_elements =
      plan.threads * step_packs(runs, plan.width, work.inputs) * plan.width;
  const double input_bytes = work.inputs * work.element_bytes;
  const double reread = work.reduces ? plan.steps - plan.held_steps : 0;
  const double waiting = reread * step_elements * input_bytes *
                         (plan.is_split ? blocks : std::min(blocks, resident * usable));
  const auto line =
      static_cast<double>(runs ? layout.spatial : layout.channels) * work.element_bytes;
  const double access = plan.across * plan.width * work.element_bytes;
  const double merges = runs || plan.is_local ? 0 : rounds_of_merging(layout, plan);
  using std::log;
  using std::log1p;
  return {// The work.
          log(elements * input_bytes), when(runs), when(work.inputs == 2), log(work.element_bytes),
          when(work.reduces), log(std::min(line, 1e5)), when(std::fmod(line, 32) != 0),
          log(layout.group),
          // A block.
          when(plan.width == 1), log(access),
          when(!runs && plan.pieces > 1 && std::fmod(access, 32) != 0), log(plan.down),
          log(plan.threads), when(plan.slabs > 1), log(plan.steps), 1.0 / plan.steps,
          reread / plan.steps, log1p(8 * waiting / static_cast<double>(device.l2_bytes)),
          log1p(plan.shared_bytes * sharing / 64e3),
          // Between blocks.
          when(cluster), when(plan.team.spans_grid), when(plan.is_split), log(plan.parts),
          log1p(merges),
          log1p(200 * static_cast<double>(plan.parameter_parts(work) * layout.channels) /
                plan.fold / static_cast<double>(layout.elements())),
          // Over the device.
          log(waves), 1 / waves, log(sharing), log(sharing * plan.threads),
          log(busiest * plan.steps * step_elements / elements),
          log(waves * sharing * plan.steps * step_elements / elements),
          std::min(2.0, resident * usable / blocks), log1p(plan.ahead),
          when(runs && !work.has_even_runs(plan.width)), when(plan.merges_once),
          log(plan.width * work.element_bytes)};
}

double plan_cost(const ChannelWork& work, const ChannelPlan& plan, const DeviceLimits& device) {
  return channel_plans::kNetwork(cost_terms(work, plan, device));
}

ChannelPlan best_plan(const ChannelWork& work, const DeviceLimits& device) {
  return cheapest(candidate_plans(work, device),
                  [&](const ChannelPlan& plan) { return plan_cost(work, plan, device); });
}

}  // namespace opbench::cuda
