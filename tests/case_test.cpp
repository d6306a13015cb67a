#include "app/run/trial.hpp"
#include "app/spec/keys.hpp"
#include "app/spec/sweep.hpp"
#include "reference/slices.hpp"
#include "tests/support/backend_test.hpp"
#include "tests/support/refusal.hpp"

namespace opbench::test {
namespace {

// An operator that the tool has never heard of, with every kind of tensor and attribute.
const Registration<Operator> scaled({
    .name = "scaled",
    .summary = "x * factor + bias",
    .tensors = {{"x", Role::input, ""},
                {"bias", Role::optional_input, ""},
                {"y", Role::output, ""}},
    .attributes = {{"factor", 2.0, ""},
                   {"repeat_count", std::int64_t{1}, ""},
                   {"exact", true, ""},
                   {"corner", std::string("top_left"), "", {"top_left", "bottom_right"}}},
    .dtypes = {Dtype::f32},
    .tensor_types = [](const Problem& p) { return std::vector<TensorType>(3, {p.shape, p.dtype}); },
    .flops = [](const Problem&) { return 0.0; },
    .reference =
        [](const Problem& problem, std::span<const HostTensor> tensors, const ReferenceSink& sink) {
          for_each_batch(
              AxisView{1, element_count(problem.shape), 1}, [&](const SliceBatch& batch) {
                batch.for_each([&](const Segment& s) {
                  const Values product = s.read(tensors[0]) * problem.attribute<double>("factor");
                  const Values bias =
                      tensors[1].data() == nullptr ? Values(0 * product) : s.read(tensors[1]);
                  s.emit(sink, 2, product + bias, product.abs() + bias.abs());
                });
              });
        },
});

struct ScaledKernel final : Implementation {
  explicit ScaledKernel(Problem given) : problem(std::move(given)) {}
  void launch(const Buffers& buffers) override {
    const auto* x = static_cast<const float*>(buffers.tensors[0]);
    const auto* bias = static_cast<const float*>(buffers.tensors[1]);
    const auto factor = static_cast<float>(problem.attribute<double>("factor"));
    for (std::int64_t i = 0; i < element_count(problem.shape); ++i) {
      static_cast<float*>(buffers.tensors[2])[i] = x[i] * factor + (bias == nullptr ? 0 : bias[i]);
    }
  }
  Problem problem;
};
const Registration<Provider> kernel(
    {"builtin", "cpu", {"scaled"}, make_implementation<ScaledKernel>});

TEST(NewOperator, RunsWithNoChangeToTheTool) {
  Backend& backend = *shared_backend("cpu");
  MemoryPool pool(backend);
  for (const auto& [line, bytes] : {std::pair("scaled shape=5x7 factor=3", 420),
                                    std::pair("scaled shape=5x7 without=bias", 280)}) {
    const Result result = run_trial(case_from(line), backend, pool).result;
    EXPECT_EQ(result.kernel.status, Status::pass) << result.kernel.message;
    EXPECT_EQ(result.bytes, bytes);
    EXPECT_GT(result.kernel.time_us, 0);
  }
}

TEST(NewOperator, GetsItsFlagsAndValidation) {
  const Case test =
      case_from("scaled shape=4 factor=1e-5 repeat_count=3 exact=No corner=Bottom-Right");
  EXPECT_EQ(
      command_line(test),
      "opbench scaled --shape 4 --dtype f32 --backend auto --corner bottom_right --exact false "
      "--factor 1e-05 --repeat-count 3");
  EXPECT_THAT(refusal([] { case_from("scaled shape=4 corner=top"); }), HasSubstr("unknown corner"));
  EXPECT_THAT(refusal([] { case_from("scaled shape=4 axis=0"); }),
              HasSubstr("no attribute 'axis'"));
  EXPECT_THAT(refusal([] { case_from("scaled shape=4 dtype=f16"); }),
              HasSubstr("does not take f16"));
  EXPECT_THAT(refusal([] { case_from("scaled shape=4 without=x"); }), HasSubstr("optional input"));
}

TEST(Attributes, NoOperatorTakesANegativeEps) {
  int refused = 0;
  for (const std::string& name : operator_names()) {
    if (std::ranges::count(find_operator(name).attributes, "eps", &AttributeInfo::name) == 0)
      continue;
    EXPECT_THAT(refusal([&] { case_from(name + " shape=4x32 eps=-1e-5"); }),
                HasSubstr("eps must not be negative"))
        << name;
    ++refused;
  }
  EXPECT_GT(refused, 20);
}

TEST(NewOperator, IgnoresDefaultsForOtherOperators) {
  const Spec spec{{{"axis", {"0"}}, {"shape", {"4x4"}}}, {{"", {{"op", {"softmax", "scaled"}}}}}};
  const std::vector<Case> cases = expand(spec, {});
  EXPECT_EQ(case_id(cases.at(0)), "softmax/4x4/f32/auto/axis=0");
  EXPECT_EQ(case_id(cases.at(1)), "scaled/4x4/f32/auto");
}

TEST(CaseId, NamesWhatIsMeasuredAndNothingElse) {
  EXPECT_EQ(
      case_id(case_from("softmax shape=700,1200,24 dtype=Half backend=cuda:1 axis=-2 timeout=5 "
                        "baseline=none save=out")),
      "softmax/700x1200x24/f16/cuda/axis=1");
  EXPECT_EQ(
      case_id(case_from("softmax shape=8 backend=cpu seed=3 cache=hot misalign=x=1 fill=wide")),
      "softmax/8/f32/cpu/axis=0/misalign=x=1/fill=wide/seed=3/cache=hot");
}

TEST(Case, SurvivesTheTripToAWorker) {
  const Case test = case_from(
      "log_softmax shape=3x4 dtype=bf16 backend=cuda:2 axis=0 misalign=x=1,y=2 fill=far seed=-7 "
      "repeat=3 workspace=16 save=a baseline=eigen,builtin atol=0.1 no_time=true cache=hot "
      "timeout=1.5 name=n");
  const Case again = make_case(settings_of(test));
  EXPECT_EQ(settings_of(again), settings_of(test));
  EXPECT_EQ(again.tolerance.value_or(Tolerance{}).absolute, 0.1);
  EXPECT_EQ(again.seed, -7);
  EXPECT_FALSE(again.timed);
}

TEST(Case, ItsCommandLineQuotesForAShell) {
  const Case test =
      make_case({{"op", "softmax"}, {"shape", "8"}, {"name", "it's $(x)"}, {"seed", "-1"}});
  EXPECT_THAT(command_line(test), HasSubstr(R"(--seed=-1 --name 'it'\''s $(x)')"));
}

}  // namespace
}  // namespace opbench::test
