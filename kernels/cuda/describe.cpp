#include <sstream>

#include "kernels/cuda/band_plan.hpp"
#include "kernels/cuda/channel_plan.hpp"

namespace opbench::cuda {
namespace {

template <class AnyPlan>
std::string grid_text(const AnyPlan& plan) {
  std::ostringstream text;
  text << " threads=" << plan.threads << " groups=" << plan.groups << " team=" << plan.team.size
       << " grid=" << plan.team.spans_grid << " rounds=" << plan.team.rounds
       << " shared=" << plan.shared_bytes;
  return text.str();
}

}  // namespace

std::string describe(const Plan& plan) {
  std::ostringstream text;
  if (const auto* rows = std::get_if<ShortRows>(&plan.walk)) {
    text << "short_rows lanes=" << rows->lanes << " vectors=" << rows->vectors
         << " rows=" << rows->rows;
  } else if (const auto* row = std::get_if<LongRows>(&plan.walk)) {
    text << "long_rows vectors=" << row->vectors << " chunk=" << row->chunk;
  } else {
    const auto& tiles = std::get<Tiles>(plan.walk);
    text << "tiles slabs=" << tiles.slabs << " rows=" << tiles.rows << " columns=" << tiles.columns
         << " strips=" << tiles.strips << " width=" << tiles.width << " phases=" << tiles.phases
         << " buffers=" << tiles.buffers << " staged=" << tiles.staged_store;
  }
  text << grid_text(plan);
  return text.str();
}

std::string describe(const BandPlan& plan) {
  std::ostringstream text;
  text << "band width=" << plan.width << " packs=" << plan.packs << " lanes=" << plan.lanes
       << " chunk=" << plan.chunk << " turns=" << plan.turns << " period=" << plan.period
       << " span=" << plan.span << " ahead=" << plan.ahead << " columns=" << plan.column_blocks
       << grid_text(plan);
  return text.str();
}

std::string describe(const ChannelPlan& plan) {
  std::ostringstream text;
  text << (plan.in_runs ? "runs" : "strips") << " ahead=" << plan.ahead << " width=" << plan.width
       << " fold=" << plan.fold << " across=" << plan.across << " down=" << plan.down
       << " slabs=" << plan.slabs << " pieces=" << plan.pieces << " parts=" << plan.parts
       << " steps=" << plan.steps << " held=" << plan.held_steps << " split=" << plan.is_split
       << " once=" << plan.merges_once << grid_text(plan);
  return text.str();
}

}  // namespace opbench::cuda
