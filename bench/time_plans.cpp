// Times every candidate plan of the CUDA softmax, as data for the planner's cost model.
// Reads lines of "outer dim inner dtype"; writes them again with the floor, a time and a plan.

#include <fmt/format.h>

#include <algorithm>
#include <iostream>
#include <random>

#include "app/backends/backend.hpp"
#include "app/data/fill.hpp"
#include "app/spec/text.hpp"
#include "app/timing/floor.hpp"
#include "kernels/arithmetic.hpp"
#include "kernels/cuda/softmax.hpp"

namespace opbench {
namespace {

constexpr std::size_t kArenaBytes = std::size_t{1} << 30;

class PlanTimer {
 public:
  PlanTimer() {
    // Pairs of bf16 values read as ordinary numbers in every dtype.
    const HostTensor values({{kArenaBytes / 2}, Dtype::bf16});
    fill_tensor(values, "normal", 0, 0);
    backend_->transfer(inputs_.get(), values.data(), kArenaBytes);
  }

  void time_all(const SoftmaxProblem& problem, const std::string& label, std::size_t most) {
    const cuda::Workload work{problem.view, size_of(problem.dtype), true};
    const std::size_t stride = round_up(work.bytes(), 4096);
    const int launches = static_cast<int>(std::clamp<std::size_t>(200'000'000 / stride, 1, 12));
    Copies copies(*backend_, 2 * work.bytes(), false);
    copies.use_memory(scratch_.get());
    const double floor_us = time(copies.floor_batch(launches), 1e9) / launches;

    double best_us = 1e9;
    const auto time_plan = [&](const cuda::Plan& plan) {
      const auto run = [&] {
        for (int i = 0; i < launches; ++i) {
          cuda::softmax_with_plan(problem, plan, inputs_.get() + i * stride,
                                  outputs_.get() + i * stride, workspace_.get(),
                                  static_cast<cudaStream_t>(backend_->stream()));
        }
      };
      double us = 1e8;
      try {
        us = time({[&] { copies.clear_cache(); }, run}, 1.2 * best_us);
      } catch (const std::exception& e) {
        fmt::print(stderr, "{} {} {}\n", label, describe(plan), e.what());
        cudaGetLastError();
      }
      best_us = std::min(best_us, us);
      fmt::print("{} {:.2f} {:.2f} {} hints={}\n", label, floor_us, us / launches, describe(plan),
                 cuda::g_hints);
      return us;
    };
    auto plans = cuda::candidate_plans(work, cuda::current_device_limits());
    std::shuffle(plans.begin(), plans.end(), std::mt19937(1));
    std::ranges::stable_partition(plans, [](auto& p) { return p.walk.index() != 2; });
    std::erase_if(plans,
                  [&](auto& p) { return p.blocks() < 32 && work.bytes() / p.blocks() > 100000; });
    plans.resize(std::min(plans.size(), most));
    cuda::g_hints = 3;
    std::vector<std::pair<double, std::size_t>> order;
    for (const auto& plan : plans) order.emplace_back(time_plan(plan), order.size());
    std::ranges::sort(order);
    for (std::size_t i = 0; i < std::min<std::size_t>(2, order.size()); ++i)
      for (int h : {0, 1, 2, 3, 7}) {
        cuda::g_hints = h;
        time_plan(plans[order[i].second]);
      }
  }

 private:
  // A second sample only for a batch that might be the best.
  double time(const Batch& batch, double promising_us) {
    const Timer timer = backend_->make_timer(backend_->timing_methods().front(), batch);
    const double first = timer();
    return first > promising_us ? first : std::min(first, timer());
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
  const std::size_t most = argc > 1 ? parse_integer("the number of plans", argv[1]) : 1000;
  PlanTimer timer;
  AxisView view;
  for (std::string dtype; std::cin >> view.outer >> view.dim >> view.inner >> dtype;) {
    timer.time_all({SoftmaxKind::softmax, parse_dtype(dtype), view},
                   fmt::format("{} {} {} {}", view.outer, view.dim, view.inner, dtype), most);
    std::fflush(stdout);
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
