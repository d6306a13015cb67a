// The planner may pick any candidate, on this GPU or another, so each kind of plan is run.

#include <fmt/format.h>

#include <set>

#include "kernels/attention_operator.hpp"
#include "kernels/channel_operators.hpp"
#include "kernels/cuda/attention/attention.hpp"
#include "kernels/cuda/channels.hpp"
#include "kernels/cuda/row_gradient.hpp"
#include "kernels/cuda/row_norm.hpp"
#include "kernels/cuda/row_norm_arguments.hpp"
#include "kernels/cuda/softmax.hpp"
#include "kernels/row_gradient_operators.hpp"
#include "kernels/row_norm_operators.hpp"
#include "tests/support/backend_test.hpp"

namespace opbench::test {
namespace {

// Plans of one kind take the same branches of the same kernel.
std::string kind_of(const cuda::Plan& plan) {
  std::string kind = fmt::format("{} {} {} {}", plan.team.size > 1, plan.team.size > cuda::kWarp,
                                 plan.team.spans_grid, plan.team.rounds > 1);
  if (const auto* rows = std::get_if<cuda::ShortRows>(&plan.walk)) {
    return kind + fmt::format(" short {} {}", rows->vectors, rows->rows);
  }
  if (const auto* rows = std::get_if<cuda::LongRows>(&plan.walk)) {
    return kind + fmt::format(" long {}", rows->vectors);
  }
  const auto& tiles = std::get<cuda::Tiles>(plan.walk);
  return kind + fmt::format(" tiles {} {} {} {} {} {}", plan.team.rounds > tiles.buffers,
                            tiles.width, tiles.slabs > 1, tiles.strips > 1, tiles.phases > 1,
                            tiles.staged_store);
}

std::string kind_of(const cuda::BandPlan& plan) {
  return fmt::format("{} {} {} {} {} {} {} {} {} {}", plan.column_blocks > 0, plan.team.size > 1,
                     plan.team.size > cuda::kWarp, plan.team.spans_grid, plan.team.rounds > 1,
                     plan.width, plan.packs, plan.lanes > cuda::kWarp, plan.rows_at_once() > 1,
                     plan.turns > 1);
}

std::string kind_of(const cuda::ChannelPlan& plan) {
  return fmt::format("{} {} {} {} {} {} {} {} {} {} {} {} {} {}", plan.merges_once,
                     plan.team.size > plan.parts, plan.in_runs, plan.fold > 1, plan.parts > 1,
                     plan.team.spans_grid, plan.is_split, plan.width,
                     plan.across * plan.down > cuda::kWarp, plan.down > 1, plan.slabs > 1,
                     plan.pieces > 1, plan.held_steps > 0, plan.held_steps < plan.steps);
}

std::string kind_of(const cuda::AttentionPlan& plan) {
  const cuda::AttentionSchedule& schedule = plan.schedule;
  return fmt::format("{} {} {} {} {} {} {} {} {}", plan.tile, plan.copies_operands,
                     schedule.columns, passes_of(plan).size() > 1, plan.key_warps > 1,
                     schedule.splits > 1, schedule.column_tiles > 1,
                     static_cast<int>(schedule.order), schedule.turns() > 1);
}

std::size_t workspace_for(const cuda::AttentionWorkload& work, const cuda::AttentionPlan& plan) {
  return cuda::AttentionWorkspace(work.problem, plan).bytes;
}

template <class Work, class AnyPlan>
std::size_t workspace_for(const Work& /*work*/, const AnyPlan& plan) {
  return plan.workspace_bytes();
}

std::size_t workspace_for(const cuda::BandWork& work, const cuda::BandPlan& plan) {
  if (work.results != cuda::Results::gradients) return plan.workspace_bytes();
  return cuda::row_gradient_workspace_bytes({.cols = work.cols}, plan);
}

std::size_t workspace_for(const cuda::ChannelWork& work, const cuda::ChannelPlan& plan) {
  return channel_workspace_bytes(work, plan);
}

template <class Work>
auto plans_for(const Work& work, const cuda::DeviceLimits& device) {
  if constexpr (std::is_same_v<Work, cuda::AttentionWorkload>) {
    return possible_plans(work, device);  // small cases stand in for those that each is good for
  } else {
    return candidate_plans(work, device);
  }
}

class GpuPlans : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (shared_backend("cuda") == nullptr) GTEST_SKIP() << "no cuda device";
  }

  void expect_softmax_right(const std::string& line, cuda::Alignment alignment) {
    const SoftmaxProblem problem = as_softmax(case_from(line).problem);
    expect_every_kind_right(
        line, cuda::Workload{problem.view, size_of(problem.dtype), alignment},
        [&](const cuda::Plan& plan, const Buffers& buffers, cudaStream_t stream) {
          cuda::softmax_with_plan(problem, plan, buffers.tensors[0], buffers.tensors[1],
                                  buffers.workspace, stream);
        });
  }

  void expect_norm_right(const std::string& line, bool x_is_aligned) {
    const Problem problem = case_from(line).problem;
    const RowNormProblem norm = as_row_norm(problem);
    const auto bind = row_norm_binding(problem);
    cuda::BandWork work = cuda::NormArguments(norm, bind.placeholders()).work;
    work.aligned = x_is_aligned;
    expect_every_kind_right(
        line, work, [&](const cuda::BandPlan& plan, const Buffers& buffers, cudaStream_t stream) {
          cuda::row_norm_with_plan(norm, plan, bind(buffers.tensors), buffers.workspace, stream);
        });
  }

  template <class Work, class Launch>
  void expect_every_kind_right(const std::string& line, const Work& work,
                               const Launch& launch_plan) {
    const Case test = case_from(line);
    const std::vector<HostTensor> tensors = tensors_for(test);
    const cuda::DeviceLimits real = cuda::current_device_limits();
    cuda::DeviceLimits tiny = real;  // needs several rounds even for a small case
    tiny.multiprocessors = 2;
    tiny.l2_bytes = std::is_same_v<Work, cuda::AttentionWorkload> ? 1 : real.l2_bytes;
    tiny.max_cluster = std::min(real.max_cluster, 2);

    if (!once_only) seen.clear();
    for (const cuda::DeviceLimits& device : {real, tiny}) {
      for (const auto& plan : plans_for(work, device)) {
        if (!seen.insert(kind_of(plan)).second) continue;
        const auto launch = [&](const Buffers& buffers) {
          launch_plan(plan, buffers, static_cast<cudaStream_t>(buffers.stream));
        };
        ASSERT_EQ(
            fault_of(*shared_backend("cuda"), test, tensors, workspace_for(work, plan), launch), "")
            << line << ": " << describe(plan);
      }
    }
    EXPECT_FALSE(seen.empty()) << line;
  }

  void expect_all_softmaxes_right() {
    for (const char* layout :
         {"1x1x1", "3001x3x1", "701x24x1", "301x100x1", "67x255x1", "9x1024x1", "5x4099x1",
          "1x150001x1", "901x2x3", "50x7x40", "3x5x2001", "2x13x4104", "3x300x24", "2x1001x7",
          "1x3001x50", "2x601x77", "1x90x1203", "2x700x136", "1x20000x12"}) {
      const std::string line = fmt::format("softmax shape={} axis=1 dtype={}", layout, GetParam());
      expect_softmax_right(line, cuda::Alignment::vector);
      expect_softmax_right("log_" + line + " misalign=x=3,y=3 fill=masked", cuda::Alignment::alike);
      expect_softmax_right(line + " misalign=x=1,y=2", cuda::Alignment::mixed);
    }
  }

  void expect_all_norms_right() {
    for (const std::string form :
         {"add_layer_norm param_dtype=f32 misalign=x1=3,y=1", "layer_norm fill=offset",
          "inplace_add_rms_norm", "add_layer_norm_quant dual=true", "rms_norm_quant"}) {
      seen.clear();
      for (const char* layout : {"1x1", "1001x3", "301x24", "131x101", "67x255", "19x1024",
                                 "21x4099", "1x150001", "5x40000"}) {
        expect_norm_right(fmt::format("{} shape={} dtype={}", form, layout, GetParam()),
                          !form.ends_with("y=1"));
      }
    }
  }

  void expect_all_gradients_right() {
    for (const std::string form :
         {"layer_norm_backward", "add_layer_norm_backward param_dtype=f32 misalign=dy=1",
          "deep_norm_backward"}) {
      seen.clear();
      for (const char* layout :
           {"1x1", "1001x3", "301x24", "131x101", "19x1024", "21x4099", "2x90001"}) {
        const std::string line = fmt::format("{} shape={} dtype={}", form, layout, GetParam());
        const Problem problem = case_from(line).problem;
        const auto bind = row_gradient_binding(problem);
        cuda::BandWork work =
            cuda::row_gradient_work(as_row_gradient(problem), bind.placeholders());
        work.aligned = !form.ends_with("dy=1");
        expect_every_kind_right(
            line, work, [&](const auto& plan, const Buffers& buffers, cudaStream_t stream) {
              cuda::row_gradient_with_plan(as_row_gradient(problem), plan, bind(buffers.tensors),
                                           buffers.workspace, stream);
            });
      }
    }
  }

  void expect_all_channels_right() {
    for (const char* form : {"batch_norm", "batch_norm training=false", "batch_norm_backward",
                             "group_norm num_groups=3", "group_norm_backward num_groups=3"}) {
      for (const char* layout : {"channels_first", "channels_last"}) {
        seen.clear();
        for (const char* shape :
             {"70x6x3", "9x24x48", "3x51x999", "2x3x30003", "2x1803x63", "3x2400x24", "33x1536",
              "2x600x27", "2x24x303", "1x2007x9", "5x9x204"}) {
          const std::string line =
              fmt::format("{} layout={} shape={} dtype={}", form, layout, shape, GetParam());
          const Problem problem = case_from(line).problem;
          const ChannelProblem channels = as_channel_problem(problem);
          expect_every_kind_right(
              line, cuda::ChannelWork(channels, true),
              [&](const auto& plan, const Buffers& buffers, cudaStream_t stream) {
                cuda::channels_with_plan(channels, plan, channel_binding(problem)(buffers.tensors),
                                         buffers.workspace, stream);
              });
        }
      }
    }
  }

  void expect_all_attentions_right() {
    for (const char* form :
         {"shape=1x2x200x64 kv_len=420", "shape=2x2x330x40 causal=top_left kv_heads=1",
          "shape=150x88 v_dim=136 kv_len=90 causal=bottom_right",
          "shape=1x2x5x128 kv_len=700 fill=apart", "shape=130x200 kv_len=210",
          "shape=70x264 kv_len=150 scale=-0.1", "shape=33x7 v_dim=3 kv_len=150",
          "shape=1x2x300x1000 kv_len=200 v_dim=520 causal=bottom_right",
          "shape=140x584 kv_len=136 mask_type=bool",
          "shape=2x2x140x48 kv_len=264 mask_type=bool mask_shape=B1LS fill=masked",
          "shape=140x64 kv_len=264 mask_type=additive",
          "shape=1x3x70x32 kv_len=131 mask_type=additive mask_shape=1H1S fill=tail",
          "shape=70x32 kv_len=131 mask_type=bool"}) {
      const std::string line = fmt::format("attention {} dtype={}", form, GetParam());
      const Problem problem = case_from(line).problem;
      const AttentionProblem attention = as_attention(problem);
      expect_every_kind_right(line, cuda::AttentionWorkload{attention},
                              [&](const auto& plan, const Buffers& buffers, cudaStream_t stream) {
                                cuda::attention_with_plan(
                                    attention, plan, attention_binding(problem)(buffers.tensors),
                                    buffers.workspace, stream);
                              });
    }
  }

  std::set<std::string> seen;
  bool once_only = false;
};

TEST_P(GpuPlans, EverySoftmaxKindOnEveryLayout) { expect_all_softmaxes_right(); }
TEST_P(GpuPlans, EveryNormKindOnEveryLayout) { expect_all_norms_right(); }

TEST_P(GpuPlans, EveryGradientKindOnEveryLayout) { expect_all_gradients_right(); }
TEST_P(GpuPlans, EveryChannelKindOnEveryLayout) { expect_all_channels_right(); }
TEST_P(GpuPlans, EveryAttentionKindOnEveryLayout) { expect_all_attentions_right(); }

// These are short enough for compute-sanitizer's racecheck.
TEST_P(GpuPlans, EverySoftmaxKindOnce) {
  once_only = true;
  expect_all_softmaxes_right();
}

TEST_P(GpuPlans, EveryNormKindOnce) {
  once_only = true;
  expect_all_norms_right();
}

TEST_P(GpuPlans, EveryGradientKindOnce) {
  once_only = true;
  expect_all_gradients_right();
}

TEST_P(GpuPlans, EveryChannelKindOnce) {
  once_only = true;
  expect_all_channels_right();
}

TEST_P(GpuPlans, EveryAttentionKindOnce) {
  once_only = true;
  expect_all_attentions_right();
}

INSTANTIATE_TEST_SUITE_P(Gpu, GpuPlans, ::testing::Values("f32", "f16", "bf16"));

}  // namespace
}  // namespace opbench::test
