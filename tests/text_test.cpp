#include "app/spec/text.hpp"

#include <gmock/gmock.h>

#include <random>

#include "tests/support/refusal.hpp"

namespace opbench::test {
namespace {

TEST(Shape, IsReadAsPeopleTypeIt) {
  for (const char* text : {"700x1200x24", "700X1200X24", "700,1200,24", "(700, 1200, 24)",
                           "[700,1200,24]", " 700 x 1200 x 24 ", "700×1200×24", "(700,1200,24,)"}) {
    EXPECT_EQ(parse_shape(text), (Shape{700, 1200, 24})) << text;
  }
  EXPECT_EQ(parse_shape("(5,)"), Shape{5});
  EXPECT_EQ(parse_shape("0x5"), (Shape{0, 5}));
}

TEST(Shape, MalformedOnesAreRefused) {
  for (const char* text :
       {"", "x", "4x", "x4", "4xx4", "-4x4", "4.5x2", "1e3", "4 4", "(4,4", "a"}) {
    EXPECT_THAT(refusal([&] { parse_shape(text); }), HasSubstr("malformed")) << text;
  }
  EXPECT_THAT(refusal([] { parse_shape("1,024x768"); }), HasSubstr("thousands"));
  EXPECT_THAT(refusal([] { parse_shape("4,096"); }), HasSubstr("thousands"));
}

TEST(Shape, OverflowIsRefused) {
  EXPECT_THAT(refusal([] { parse_shape("99999999999999999999"); }), HasSubstr("out of range"));
  for (const char* text : {"4294967296x4294967296", "0x4294967296x4294967296", "281474976710657"}) {
    EXPECT_THAT(refusal([&] { parse_shape(text); }), HasSubstr("too large")) << text;
  }
  EXPECT_EQ(element_count(parse_shape("16777216x16777216")), kMaxElements);
  EXPECT_THAT(refusal([] { check_shape_limits(Shape(33, 1)); }), HasSubstr("1 to 32"));
}

TEST(Shape, RandomTextIsReadOrRefusedAndWhatIsReadRoundTrips) {
  std::mt19937 random(1);
  constexpr std::string_view kAlphabet = "0123456789999xX,,() -.";
  int read = 0;
  for (int i = 0; i < 5000; ++i) {
    std::string text(random() % 12, ' ');
    for (char& c : text) c = kAlphabet[random() % kAlphabet.size()];
    Shape shape;
    if (!refusal([&] { shape = parse_shape(text); }).empty()) continue;
    ++read;
    EXPECT_EQ(parse_shape(shape_text(shape)), shape) << text;
  }
  EXPECT_GT(read, 500);
}

TEST(Dtype, HasManySpellings) {
  for (const char* text : {"f32", "FP32", "Float32", "torch.float32"})
    EXPECT_EQ(parse_dtype(text), Dtype::f32);
  for (const char* text : {"f16", "fp16", "Half", "Float16"})
    EXPECT_EQ(parse_dtype(text), Dtype::f16);
  for (const char* text : {"bf16", "BFloat16"}) EXPECT_EQ(parse_dtype(text), Dtype::bf16);
  EXPECT_THAT(refusal([] { parse_dtype("flaot16"); }), HasSubstr("did you mean 'float16'"));
  EXPECT_THAT(refusal([] { parse_dtype("float64"); }), HasSubstr("not supported"));
}

TEST(Number, MustBeWholeTextAndFinite) {
  EXPECT_EQ(parse_integer("n", " +12 "), 12);
  EXPECT_EQ(parse_real("n", "1e-5"), 1e-5);
  for (const char* text : {"1.5", "1x", "", "+-1"})
    EXPECT_NE(refusal([&] { parse_integer("n", text); }), "");
  for (const char* text : {"nan", "inf", "1,5"})
    EXPECT_NE(refusal([&] { parse_real("n", text); }), "");
}

}  // namespace
}  // namespace opbench::test
