// These use the Python that OPBENCH_TEST_PYTHON names, or python3, and skip if it has no PyTorch.

#include <fmt/format.h>

#include <cstdlib>

#include "app/system/process.hpp"
#include "kernels/row_gradient_operators.hpp"
#include "kernels/row_norm_operators.hpp"
#include "tests/support/backend_test.hpp"
#include "tests/support/program.hpp"
#include "tests/support/refusal.hpp"

namespace opbench::test {
namespace {

class Python : public BackendTest {
 protected:
  static std::string python() {
    const char* chosen = std::getenv("OPBENCH_TEST_PYTHON");
    return chosen == nullptr ? "python3" : chosen;
  }

  static Finished run(const std::string& flags) {
    return opbench(fmt::format("{} --json - --backend {}", flags, GetParam()),
                   {"--python", python()});
  }

  static std::string file(const std::string& function) {
    return " --kernel tests/user_kernels/kernels.py" + function;
  }

  void SetUp() override {
    BackendTest::SetUp();
    if (IsSkipped() || std::getenv("OPBENCH_TEST_PYTHON") != nullptr) return;
    const Finished trial = run("softmax --shape 1 --kernel torch --baseline none --no-time");
    if (trial.code != 0) GTEST_SKIP() << trial.err;
  }
};

TEST_P(Python, TorchIsABaselineLikeAnyOther) {
  const Finished sweep =
      run("softmax,log_softmax --shape 9x33x40 --axis 1,2 --dtype f32,bf16 --baseline torch");
  ASSERT_EQ(sweep.code, 0) << sweep.err;
  EXPECT_TRUE(sweep.json()["environment"]["libraries"].contains("torch"));
  const auto cases = sweep.json()["cases"];
  for (const auto& result : cases) EXPECT_GT(result["baselines"][0]["time_us"], 0) << result["id"];
  EXPECT_EQ(cases[0]["baselines"][0]["status"], "pass");
  EXPECT_EQ(cases[0]["timing"]["clock"], GetParam() == "cpu" ? "host clock" : "graph events");
}

TEST_P(Python, TorchAgreesWithTheLayerNorms) {
  const Finished sweep =
      run("layer_norm,add_layer_norm,deep_norm,inplace_add_layer_norm,add_layer_norm_quant,"
          "quantize_add_layer_norm --shape 9x33x40 --axis 1,2 --kernel torch "
          "--baseline none --no-time");
  EXPECT_EQ(sweep.code, 0) << sweep.err;
  EXPECT_EQ(sweep.json()["cases"].size(), 12);
}

TEST_P(Python, TorchAgreesWithTheChannelNormsAndGradients) {
  for (const std::string flags :
       {"softmax_backward,log_softmax_backward,layer_norm_backward,rms_norm_backward,add_layer_"
        "norm_backward,deep_norm_backward --axis 1,2",
        "batch_norm,batch_norm_backward --layout channels_first,channels_last --training "
        "true,false",
        "group_norm,group_norm_backward --layout channels_first,channels_last --num-groups 3",
        "quantized_batch_norm --dtype i8,u8,i32"}) {
    const Finished sweep = run(flags + " --shape 9x33x42 --kernel torch --baseline none --no-time");
    EXPECT_EQ(sweep.code, 0) << sweep.err;
  }
  EXPECT_EQ(
      run("batch_norm_gather_stats --shape 5x70 --kernel torch --baseline none --no-time").code, 0);
}

TEST_P(Python, TorchAgreesWithAttention) {
  const Finished sweep = run(
      "attention --shape 2x4x24x16 --kv-heads 2 --kv-len 16,40 --causal none,top_left,bottom_right "
      "--mask-type none,bool,additive --kernel torch --baseline none --no-time");
  EXPECT_EQ(sweep.code, 0) << sweep.err;
}

TEST_P(Python, TheReferencesAgreeWithTorchInF64) {
  std::vector<std::string> lines = row_norm_names();
  lines.insert(lines.end(),
               {"layer_norm without=gamma", "add_layer_norm f32_input=x2 bias_shape=full",
                "add_rms_norm_quant dual=true output_y=true div_mode=false scale_shape=scalar",
                "add_rms_norm_dynamic_quant dual=true output_y_f32=true dst_type=i4",
                "add_layer_norm_quant quant_mode=static zero_point_dtype=same"});
  for (std::string& line : lines) line += " shape=7x334 dtype=bf16";
  for (const std::string& op : names_in(row_gradient_operators()))
    lines.push_back(op + " shape=7x334");
  for (const std::string op : {"softmax_backward axis=1", "log_softmax_backward"})
    lines.push_back(op + " shape=5x6x12");
  for (const std::string op : {"batch_norm", "batch_norm training=false", "batch_norm_backward",
                               "batch_norm_backward training=false", "group_norm num_groups=3",
                               "group_norm_backward num_groups=2", "quantized_batch_norm"}) {
    for (const char* layout : {"first", "last"})
      lines.push_back(op + " shape=5x6x7x12 layout=channels_" + layout);
  }
  for (const std::string form :
       {"", " causal=top_left kv_len=50 scale=1", " causal=bottom_right kv_len=20 v_dim=7",
        " kv_heads=2 mask_type=bool mask_shape=B1LS fill=masked",
        " mask_type=additive mask_shape=1H1S dtype=bf16"})
    lines.push_back("attention shape=2x4x33x24" + form);
  const Scratch scratch;
  nlohmann::json spec;
  for (const std::string& line : lines) {
    const std::string folder = scratch.path(std::to_string(spec.size()));
    nlohmann::json& test = spec.emplace_back(nlohmann::json{{"save", folder}, {"name", folder}});
    for (const auto& [key, text] : settings_of(case_from(line))) test[key] = text;
  }
  const Finished sweep =
      run("--no-time --baseline none --config " + scratch.write("spec.json", spec.dump()));
  ASSERT_EQ(sweep.code, 0) << sweep.err;
  const ProgramEnd compared = run_to_end(
      {find_program(python()), "tests/torch_f64.py", scratch.write("results.json", sweep.out)});
  EXPECT_EQ(compared.code, 0) << compared.output;
  EXPECT_THAT(compared.output, HasSubstr("outputs agree"));
  RecordProperty("torch", compared.output);
}

TEST_P(Python, FunctionsAndModelsAreCalledAsTheirSignaturesAsk) {
  const Finished sweep = run("softmax --shape 6x50 --misalign y=1 --baseline none" + file("") +
                             file(":softmax") + file(":into_output"));
  EXPECT_EQ(sweep.code, 0) << sweep.err;
  EXPECT_EQ(run("softmax --shape 6x50 --axis 0 --no-time" + file(":softmax")).code, 0);
  EXPECT_THAT(run("softmax --shape 6x50 --baseline none -D chunks=1,2" + file(":into_output")).err,
              HasSubstr("  2) chunks="));
}

TEST_P(Python, WrongOnesAreRejected) {
  std::string line = "softmax --shape 16x500 --baseline torch";
  const std::vector<std::pair<std::string, std::string>> faults{
      {"recycles_memory", "elements of y"}, {"through_half", "elements of y wrong"},
      {"in_place", "changed the input"},    {"remembers_by_address", "elements of y wrong"},
      {"wrong_dtype", "torch.float64"},     {"raises", "ValueError: no such luck"},
      {"absent", "defines no absent"}};
  for (const auto& [function, message] : faults) line += file(":" + function);
  const auto cases = run(line).json()["cases"];
  ASSERT_EQ(cases.size(), faults.size());
  for (std::size_t i = 0; i < faults.size(); ++i) {
    EXPECT_THAT(cases[i]["message"].get<std::string>(), HasSubstr(faults[i].second))
        << faults[i].first;
  }
}

OPBENCH_ON_EACH_BACKEND(Python);

TEST(NoPython, CostsOnlyTheBaselineThatNeedsIt) {
  const Finished run = opbench(
      "softmax --shape 4 --backend cpu --no-time --baseline torch --python no-such-python --json "
      "-");
  EXPECT_EQ(run.code, 4);
  EXPECT_EQ(run.first_case()["status"], "pass");
  EXPECT_THAT(run.err, HasSubstr("cannot find the program 'no-such-python'"));
}

}  // namespace
}  // namespace opbench::test
