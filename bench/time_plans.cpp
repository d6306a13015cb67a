// Times the CUDA softmax's most promising plans, as data for fit_cost_model.py.
//
//   time_plans spec.json 50 > timings.txt
//
// Each output line is: outer dim inner dtype|floor_us time_us|the plan|its cost terms.

#include <fmt/ranges.h>

#include <algorithm>
#include <iostream>
#include <limits>
#include <map>
#include <random>

#include "app/backends/backend.hpp"
#include "app/data/fill.hpp"
#include "app/spec/spec_file.hpp"
#include "app/spec/text.hpp"
#include "app/timing/floor.hpp"
#include "kernels/arithmetic.hpp"
#include "kernels/cuda/cost_model.hpp"
#include "kernels/cuda/softmax.hpp"
#include "reference/number_format.hpp"

namespace opbench {
namespace {

constexpr std::size_t kArenaBytes = std::size_t{1} << 30;
constexpr double kNever = std::numeric_limits<double>::infinity();

// Half are those that the model likes best; the rest are drawn at random, to show where it errs.
std::vector<cuda::Plan> plans_to_time(const cuda::Workload& work, std::size_t count) {
  const cuda::DeviceLimits device = cuda::current_device_limits();
  std::map<std::pair<double, std::string>, cuda::Plan> by_cost;
  for (const cuda::Plan& plan : cuda::candidate_plans(work, device)) {
    by_cost.try_emplace({plan_cost(work, plan, device), describe(plan)}, plan);
  }
  std::vector<cuda::Plan> plans;
  for (const auto& [cost, plan] : by_cost) {
    if (plans.size() < 8 * count) plans.push_back(plan);
  }
  if (plans.size() <= count) return plans;
  std::shuffle(plans.begin() + static_cast<int>(count / 2), plans.end(),
               std::mt19937(plans.size()));
  plans.resize(count);
  return plans;
}

class PlanTimer {
 public:
  PlanTimer() {
    // Pairs of bf16 values read as ordinary numbers in every dtype.
    const HostTensor values({{kArenaBytes / 2}, Dtype::bf16});
    fill_tensor(values, "normal", 0, 0);
    backend_->transfer(inputs_.get(), values.data(), kArenaBytes);
  }

  void time_plans(const SoftmaxProblem& problem, std::size_t count) {
    const AxisView& view = problem.view;
    const cuda::Workload work{view, size_of(problem.dtype)};
    const std::size_t stride = round_up(work.bytes(), 4096);
    if (stride == 0 || stride > kArenaBytes)
      throw std::runtime_error("a case is empty or over 1 GiB");
    const auto launches = static_cast<int>(std::clamp<std::size_t>(400'000'000 / stride, 1, 32));
    Copies copies(*backend_, 2 * work.bytes(), false);
    copies.use_memory(scratch_.get());
    const double floor_us = time(copies.floor_batch(launches), kNever) / launches;

    double best_us = kNever;
    for (const cuda::Plan& plan : plans_to_time(work, count)) {
      const auto run = [&] {
        for (int i = 0; i < launches; ++i) {
          cuda::softmax_with_plan(problem, plan, inputs_.get() + i * stride,
                                  outputs_.get() + i * stride, workspace_.get(),
                                  static_cast<cudaStream_t>(backend_->stream()));
        }
      };
      const double batch_us = time({[&] { copies.clear_cache(); }, run}, 1.1 * best_us);
      best_us = std::min(best_us, batch_us);
      fmt::print("{} {} {} {}|{:.2f} {:.2f}|{}|{:.3g}\n", view.outer, view.dim, view.inner,
                 format_of(problem.dtype).name, floor_us, batch_us / launches, describe(plan),
                 fmt::join(cost_terms(work, plan, cuda::current_device_limits()), " "));
    }
  }

 private:
  // A second sample only for a batch that might be the best.
  double time(const Batch& batch, double promising_us) {
    const Timer timer = backend_->make_timer(batch, true);
    const double first = timer();
    return first > promising_us ? first : (first + timer()) / 2;
  }

  std::unique_ptr<Backend> backend_ = open_backend({"cuda", {}});
  Memory inputs_ = backend_->allocate(kArenaBytes);
  Memory outputs_ = backend_->allocate(kArenaBytes);
  Memory workspace_ = backend_->allocate(kArenaBytes);
  Memory scratch_ = backend_->allocate(5 * kArenaBytes);
};

}  // namespace
}  // namespace opbench

int main(int argc, char** argv) try {
  using namespace opbench;
  if (argc != 3) throw std::runtime_error("usage: time_plans SPEC PLANS_FOR_EACH_CASE");
  PlanTimer timer;
  for (const Case& test : expand(read_spec(argv[1]), {})) {
    timer.time_plans(as_softmax(test.problem), parse_integer("the number of plans", argv[2]));
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
