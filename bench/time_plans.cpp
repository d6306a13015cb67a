// Times the CUDA kernels' most promising plans, as data for the two fit_*.py scripts.
//
//   time_plans spec.json 50 > timings.txt
//
// A third argument keeps only the plans whose description has that text, as for a profiler.
// Each output line is: the case's id|floor_us time_us|the plan|its cost terms.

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
#include "kernels/attention_operator.hpp"
#include "kernels/channel_operators.hpp"
#include "kernels/cuda/attention/attention.hpp"
#include "kernels/cuda/band_cost.hpp"
#include "kernels/cuda/channels.hpp"
#include "kernels/cuda/cost_model.hpp"
#include "kernels/cuda/row_gradient.hpp"
#include "kernels/cuda/row_norm.hpp"
#include "kernels/cuda/row_norm_arguments.hpp"
#include "kernels/cuda/softmax.hpp"
#include "kernels/implementation.hpp"
#include "kernels/row_gradient_operators.hpp"
#include "kernels/row_norm_operators.hpp"

namespace opbench {
namespace {

constexpr std::size_t kArenaBytes = std::size_t{2} << 30;
constexpr double kNever = std::numeric_limits<double>::infinity();

struct Candidate {
  std::string description;
  std::string terms;
  std::function<void(const Buffers&, cudaStream_t)> launch;
};

// Half are those that the model likes best; the rest are drawn at random, to show where it errs.
template <class Work, class Launch>
std::vector<Candidate> shortlist(const Work& work, std::size_t count, Launch launch) {
  const cuda::DeviceLimits device = cuda::current_device_limits();
  std::map<std::pair<double, std::string>, Candidate> by_cost;
  for (const auto& plan : cuda::candidate_plans(work, device)) {
    by_cost.try_emplace({plan_cost(work, plan, device), describe(plan)}, describe(plan),
                        fmt::format("{:.4g}", fmt::join(cost_terms(work, plan, device), " ")),
                        std::bind_front(launch, plan));
  }
  std::vector<Candidate> chosen;
  for (const auto& [cost, candidate] : by_cost) {
    if (chosen.size() < 8 * count) chosen.push_back(candidate);
  }
  if (chosen.size() <= count) return chosen;
  std::shuffle(chosen.begin() + static_cast<int>(count / 2), chosen.end(),
               std::mt19937(chosen.size()));
  chosen.resize(count);
  return chosen;
}

std::vector<Candidate> candidates_for(const Problem& problem, std::size_t count) {
  if (problem.op == kAttentionOperator) {
    const AttentionProblem attention = as_attention(problem);
    return shortlist(
        cuda::AttentionWorkload{attention}, count,
        [=, bind = attention_binding(problem)](const cuda::AttentionPlan& plan,
                                               const Buffers& buffers, cudaStream_t stream) {
          cuda::attention_with_plan(attention, plan, bind(buffers.tensors), buffers.workspace,
                                    stream);
        });
  }
  if (row_norm_operators().contains(problem.op)) {
    const RowNormProblem norm = as_row_norm(problem);
    const auto bind = row_norm_binding(problem);
    return shortlist(cuda::NormArguments(norm, bind.placeholders()).work, count,
                     [=](const cuda::BandPlan& plan, const Buffers& buffers, cudaStream_t stream) {
                       cuda::row_norm_with_plan(norm, plan, bind(buffers.tensors),
                                                buffers.workspace, stream);
                     });
  }
  if (row_gradient_operators().contains(problem.op)) {
    const RowGradientProblem gradient = as_row_gradient(problem);
    const auto bind = row_gradient_binding(problem);
    return shortlist(cuda::row_gradient_work(gradient, bind.placeholders()), count,
                     [=](const cuda::BandPlan& plan, const Buffers& buffers, cudaStream_t stream) {
                       cuda::row_gradient_with_plan(gradient, plan, bind(buffers.tensors),
                                                    buffers.workspace, stream);
                     });
  }
  if (channel_operators().contains(problem.op)) {
    const ChannelProblem channels = as_channel_problem(problem);
    return shortlist(
        cuda::ChannelWork(channels, true), count,
        [=, bind = channel_binding(problem)](const cuda::ChannelPlan& plan, const Buffers& buffers,
                                             cudaStream_t stream) {
          cuda::channels_with_plan(channels, plan, bind(buffers.tensors), buffers.workspace,
                                   stream);
        });
  }
  const SoftmaxProblem softmax = as_softmax(problem);
  return shortlist(cuda::Workload{softmax.view, size_of(problem.dtype)}, count,
                   [=](const cuda::Plan& plan, const Buffers& buffers, cudaStream_t stream) {
                     cuda::softmax_with_plan(softmax, plan, buffers.tensors[0], buffers.tensors[1],
                                             buffers.workspace, stream);
                   });
}

class PlanTimer {
 public:
  PlanTimer() {
    // Pairs of bf16 values read as ordinary numbers in every dtype.
    constexpr std::size_t kPattern = kArenaBytes / 16;
    const HostTensor values({{kPattern / 2}, Dtype::bf16});
    fill_tensor(values, "normal", 0, 0);
    for (std::size_t at = 0; at < kArenaBytes; at += kPattern)
      backend_->transfer(inputs_.get() + at, values.data(), kPattern);
  }

  void time_plans(const Case& test, std::size_t count, const std::string& wanted) {
    const std::size_t bytes = lay_out(test);
    const auto launches = static_cast<int>(sets_.size());
    Copies copies(*backend_, bytes, false);
    copies.use_memory(scratch_.get());
    const double floor_us = time(copies.floor_batch(launches), kNever) / launches;

    double best_us = kNever;
    for (const Candidate& candidate : candidates_for(test.problem, count)) {
      if (candidate.description.find(wanted) == std::string::npos) continue;
      const auto run = [&] {
        for (const std::vector<void*>& tensors : sets_)
          candidate.launch({tensors, workspace_.get()},
                           static_cast<cudaStream_t>(backend_->stream()));
      };
      const double batch_us = time({[&] { copies.clear_cache(); }, run}, 1.1 * best_us);
      best_us = std::min(best_us, batch_us);
      fmt::print("{}|{:.2f} {:.2f}|{}|{}\n", case_id(test), floor_us, batch_us / launches,
                 candidate.description, candidate.terms);
    }
  }

 private:
  // Gives each launch of a batch its own tensors, and returns their size.
  std::size_t lay_out(const Case& test) {
    const std::vector<TensorType> types = test.op->tensor_types(test.problem);
    std::array<std::size_t, 2> used{};
    std::size_t bytes = 0;
    for (sets_.clear(); sets_.size() < 32 && used[0] + used[1] < 500'000'000;) {
      std::vector<void*>& tensors = sets_.emplace_back(types.size());
      bytes = 0;
      for (std::size_t i = 0; i < types.size(); ++i) {
        if (test.leaves_out(test.op->tensors[i])) continue;
        const int is_output = test.op->tensors[i].role == Role::output ? 1 : 0;
        tensors[i] = (is_output == 1 ? outputs_ : inputs_).get() + used[is_output];
        used[is_output] += round_up(types[i].bytes(), 4096);
        bytes += types[i].bytes();
      }
    }
    if (types.front().bytes() == 0 || std::ranges::max(used) > kArenaBytes)
      throw std::runtime_error("a case is empty, or its inputs or outputs are over 2 GiB");
    return bytes;
  }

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
  Memory scratch_ = backend_->allocate(3 * kArenaBytes);
  std::vector<std::vector<void*>> sets_;
};

}  // namespace
}  // namespace opbench

int main(int argc, char** argv) try {
  using namespace opbench;
  if (argc != 3 && argc != 4)
    throw std::runtime_error("usage: time_plans SPEC PLANS_FOR_EACH_CASE [TEXT]");
  PlanTimer timer;
  for (const Case& test : expand(read_spec(argv[1]), {})) {
    timer.time_plans(test, parse_integer("the number of plans", argv[2]), argc == 4 ? argv[3] : "");
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
