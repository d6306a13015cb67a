#include <algorithm>
#include <cmath>
#include "kernels/cuda/plan.hpp"
namespace opbench::cuda {
Plan best_plan(const Workload& work, const DeviceLimits& device) {
  const auto plans = candidate_plans(work, device);
  const auto cost = [&](const Plan& p) {
    double c = p.team.rounds > 1 ? 3 : 0;
    const double bytes = double(work.bytes()) / p.blocks() / p.team.rounds;
    c += std::abs(std::log2(bytes / 24000)) * 0.3 + std::abs(p.threads - 256) / 1000.0;
    c += std::max(0.0, std::log2(264.0 / p.blocks()));
    if (auto* t = std::get_if<Tiles>(&p.walk))
      c += 0.5 + 0.2 / t->width + (t->strips > 1 ? 64.0 / (t->columns * work.element_bytes) : 0);
    return c;
  };
  return *std::ranges::min_element(plans, {}, cost);
}
std::string describe(const Plan& p) {
  std::string s;
  const auto put = [&](const char* k, auto v) {
    s += std::string(" ") + k + "=" + std::to_string(v);
  };
  if (auto* w = std::get_if<ShortRows>(&p.walk)) {
    s = "short_rows";
    put("lanes", w->lanes);
    put("vectors", w->vectors);
    put("rows", w->rows);
  }
  if (auto* w = std::get_if<LongRows>(&p.walk)) {
    s = "long_rows";
    put("vectors", w->vectors);
    put("chunk", w->chunk);
  }
  if (auto* w = std::get_if<Tiles>(&p.walk)) {
    s = "tiles";
    put("slabs", w->slabs);
    put("rows", w->rows);
    put("columns", w->columns);
    put("strips", w->strips);
    put("width", w->width);
    put("phases", w->phases);
    put("staged", int(w->staged_store));
  }
  put("threads", p.threads);
  put("groups", p.groups);
  put("team", p.team.size);
  put("grid", int(p.team.spans_grid));
  put("rounds", p.team.rounds);
  put("shared", p.shared_bytes);
  return s;
}
}  // namespace opbench::cuda
