#include <fmt/ranges.h>

#include "app/spec/selection.hpp"
#include "app/spec/spec_file.hpp"
#include "tests/support/program.hpp"
#include "tests/support/refusal.hpp"

namespace opbench::test {
namespace {

using ::testing::ElementsAre;

class SpecFile : public ::testing::Test {
 protected:
  std::vector<Case> cases(const std::string& text, const Choices& flags = {}) {
    std::vector<Case> all = expand(read_spec(scratch.write("spec.json", text)), flags);
    remove_repeats(all);
    return all;
  }

  std::vector<std::string> ids(const std::string& text, const Choices& flags = {}) {
    std::vector<std::string> all;
    for (const Case& test : cases(text, flags)) all.push_back(case_id(test));
    return all;
  }

  std::vector<Shape> shapes(const std::string& value) {
    std::vector<Shape> all;
    for (const Case& test : cases(R"({"op": "softmax", "shape": )" + value + "}"))
      all.push_back(test.problem.shape);
    return all;
  }

  std::string reason(const std::string& text) {
    return refusal([&] { cases(text); });
  }

  Scratch scratch;
};

TEST_F(SpecFile, ListsMultiplyAndFlagsOverrideCasesWhichOverrideDefaults) {
  const std::string spec = R"({"defaults": {"backend": "cuda", "dtype": ["f32", "bf16"], "seed": 1},
      "cases": [{"op": "softmax", "shape": "7x8", "axis": [0, 1], "seed": null},
                {"op": "log_softmax", "shape": [5], "dtype": "f16"}]})";
  EXPECT_THAT(ids(spec), ElementsAre("softmax/7x8/f32/cuda/axis=0", "softmax/7x8/f32/cuda/axis=1",
                                     "softmax/7x8/bf16/cuda/axis=0", "softmax/7x8/bf16/cuda/axis=1",
                                     "log_softmax/5/f16/cuda/axis=0/seed=1"));
  EXPECT_THAT(ids(spec, {{"backend", {"cpu"}}, {"dtype", {"f32"}}, {"axis", {"0"}}}),
              ElementsAre("softmax/7x8/f32/cpu/axis=0", "log_softmax/5/f32/cpu/axis=0/seed=1"));
}

TEST_F(SpecFile, WorksAsPeopleWriteIt) {
  for (
      const char* text :
      {R"({"op": "softmax", "shape": "700x1200x24", "axis": 1, "dtype": "f16"})",
       R"([{"op": "Softmax", "shape": "700X1200X24", "axis": "1", "dtype": "Float16"}])",
       R"j({"Cases": [{"OP": "softmax", "shape": "(700, 1200, 24)", "axis": 1.0, "dtype": ["half"]}]})j",
       R"({"cases": {"op": "softmax", "shape": [700.0, 1.2e3, 24], "axis": [-2, 1], "dtype": "fp16"}})",
       "\xef\xbb\xbf// mine\r\n{\"op\": \"softmax\", /* big */ \"shape\": \"700,1200,24\",\r\n"
       " \"axis\": 1, \"dtype\": \"f16\", \"device\": \"auto\", \"no-time\": true}\r\n"}) {
    EXPECT_THAT(ids(text), ElementsAre("softmax/700x1200x24/f16/auto/axis=1")) << text;
  }
}

TEST_F(SpecFile, ShapesAndRanges) {
  EXPECT_THAT(shapes(R"([[16, 4], "8x3"])"), ElementsAre(Shape{16, 4}, Shape{8, 3}));
  EXPECT_THAT(shapes(R"("2x32..130*2")"), ElementsAre(Shape{2, 32}, Shape{2, 64}, Shape{2, 128}));
  EXPECT_THAT(shapes(R"([["1..2", "5..9+4"]])"),
              ElementsAre(Shape{1, 5}, Shape{1, 9}, Shape{2, 5}, Shape{2, 9}));
  EXPECT_EQ(ids(R"({"op": "softmax", "shape": "2x3x4", "axis": "-3..-1"})").size(), 3);
  EXPECT_THAT(refusal([&] { shapes(R"([4096, "32..64*2"])"); }), HasSubstr("one shape or several"));
  for (const char* range : {R"("8..4")", R"("1..9*1")", R"("0..9*2")", R"("1..9+0")"}) {
    EXPECT_THAT(refusal([&] { shapes(range); }), HasSubstr("does not rise")) << range;
  }
}

TEST_F(SpecFile, BaselinesAllBelongToOneCaseAndPathsAreRelativeToTheFile) {
  scratch.write("in/x.npy", read_text("tests/data/npy/f2.npy"));
  const auto all = cases(R"({"op": "softmax", "input": {"x": "in/x.npy"}, "save": "out",
                             "baseline": ["eigen", "builtin"]})");
  ASSERT_EQ(all.size(), 1);
  EXPECT_EQ(all[0].baselines, (std::vector<std::string>{"eigen", "builtin"}));
  EXPECT_EQ(all[0].save_folder, scratch.path("out"));
  EXPECT_EQ(case_id(all[0]), "softmax/2x3x4/f16/auto/axis=2/input=x=x.npy");
}

TEST_F(SpecFile, AnErrorNamesTheFileAndThePlace) {
  const std::string good = R"({"op": "softmax", "shape": "4"})";
  EXPECT_THAT(reason("{\"cases\": [\n" + good + ",\n\n{\"op\": \"softmax\", \"shpe\": 4}]}"),
              HasSubstr("spec.json:4: cases[1]: unknown key 'shpe'; did you mean 'shape'?"));
  EXPECT_THAT(reason("[" + good + ",\n{\"op\": \"softmax\", \"shape\": 4, \"axis\": [0, 3]}]"),
              HasSubstr("spec.json:2: cases[1]: axis 3 is out of range"));
  EXPECT_THAT(reason("[" + good + ",\n]"), HasSubstr("spec.json:2: not valid JSON: syntax error"));
  EXPECT_THAT(reason("[1e999]"), HasSubstr("spec.json:1: not valid JSON: number overflow"));
  EXPECT_THAT(reason("[" + good + ", 7]"), HasSubstr("cases[1]: expected keys and values"));
  EXPECT_THAT(reason(R"({"defaults": {"dtyp": "f16"}, "cases": []})"),
              HasSubstr("defaults: unknown key 'dtyp'"));
  EXPECT_THAT(reason("{\"case\": [" + good + "]}"), HasSubstr("did you mean 'cases'?"));
  EXPECT_THAT(reason(R"({"op": "softmax", "shape": 4, "shape": 5})"),
              HasSubstr("'shape' appears twice"));
  EXPECT_THAT(reason(R"({"cases": [], "Cases": []})"), HasSubstr("'Cases' appears twice"));
  EXPECT_THAT(reason(R"({"op": "softmax", "shape": 4, "dtype": []})"),
              HasSubstr("dtype: an empty list"));
  EXPECT_THAT(reason(R"({"op": "softmax", "shape": 4, "atol": [1, 2]})"),
              HasSubstr("two cases have the id"));
  EXPECT_THAT(reason(" \n"), HasSubstr("is empty"));
}

TEST_F(SpecFile, LimitsAreRefusedAtOnce) {
  EXPECT_THAT(reason(std::string(100000, '[')), HasSubstr("nested over 16 deep"));
  for (const char* keys :
       {R"("shape": "1..9223372036854775807")", R"("shape": "1..9999x1..9999x1..9999")",
        R"("shape": "1..9999", "seed": "1..9999")"}) {
    EXPECT_THAT(reason(fmt::format(R"({{"op": "softmax", {}}})", keys)),
                HasSubstr("more than 1000000 cases"));
  }
  const auto list_of = [](std::size_t count, const char* entry) {
    return fmt::format("[{}]", fmt::join(std::vector(count, entry), ","));
  };
  EXPECT_THAT(reason(list_of(1'000'001, "{}")), HasSubstr("a list has over 1000000 entries"));
  EXPECT_THAT(reason(R"({"baseline": )" + list_of(257, R"("eigen")") + "}"),
              HasSubstr("baseline has over 256 entries"));
  for (const auto& [length, limit] :
       {std::pair(4000, "over 64 MiB"), std::pair(5000, "4096 bytes")}) {
    EXPECT_THAT(reason(R"({"define": ")" + std::string(length, 'N') + R"(=1..999999"})"),
                HasSubstr(limit));
  }
}

TEST(Configs, AreValidAndTheSchemaIsCurrent) {
  for (const char* name : {"smoke", "benchmark", "models"}) {
    EXPECT_GT(expand(read_spec(fmt::format("configs/{}.json", name)), {}).size(), 10) << name;
  }
  EXPECT_EQ(opbench("schema").out, read_text("configs/spec.schema.json"))
      << "run: build/opbench schema > configs/spec.schema.json";
}

}  // namespace
}  // namespace opbench::test
