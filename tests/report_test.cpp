#include <limits>
#include <set>
#include <sstream>

#include "app/report/summary.hpp"
#include "app/result/json.hpp"
#include "tests/support/program.hpp"
#include "tests/support/refusal.hpp"
#include "tests/support/sample_results.hpp"

namespace opbench::test {
namespace {

constexpr const char* kFixture = "tests/data/format1.json";

// A name of this kind goes through the whole program into each format.
std::string report_of_awkward_name(const std::string& format) {
  const Finished run = opbench("softmax --shape 4..5 --backend cpu --no-time --" + format + " -",
                               {"--name", "=1+1 </script><b>\"a|b\" & *c*\n@d\x1b[0m\xff"});
  EXPECT_EQ(run.code, 0) << run.err;
  EXPECT_THAT(run.err, Not(HasSubstr("\x1b")));
  return run.out;
}

TEST(AwkwardName, StaysTextInJson) {
  EXPECT_EQ(nlohmann::json::parse(report_of_awkward_name("json"))["cases"][0]["name"],
            "=1+1 </script><b>\"a|b\" & *c*\n@d\x1b[0m\xef\xbf\xbd");
}

TEST(AwkwardName, StaysTextInCsv) {
  EXPECT_THAT(report_of_awkward_name("csv"),
              HasSubstr(",\"'=1+1 </script><b>\"\"a|b\"\" & *c*\n@d"));
}

TEST(AwkwardName, StaysTextInJunit) {
  const std::string xml = report_of_awkward_name("junit");
  EXPECT_THAT(
      xml,
      HasSubstr(R"(name==1+1 &lt;/script&gt;&lt;b&gt;&quot;a|b&quot; &amp; *c*\x0a@d\x1b[0m)"));
  EXPECT_EQ(xml.find_first_of("\x1b\xff"), std::string::npos);
}

TEST(AwkwardName, StaysTextInMarkdown) {
  EXPECT_THAT(report_of_awkward_name("markdown"),
              HasSubstr(R"(name==1+1 \</script\>\<b\>"a\|b" \& \*c\*\\x0a@&#8288;d)"));
}

TEST(AwkwardName, StaysTextInHtml) {
  const std::string page = report_of_awkward_name("html");
  EXPECT_THAT(page, HasSubstr(R"(=1+1 \u003c/script>\u003cb>\"a|b\")"));
  EXPECT_EQ(page.find("</script>"), page.rfind("</script>"));
  for (const char* outside : {"src=", "href=", "innerHTML", "url("})
    EXPECT_THAT(page, Not(HasSubstr(outside)));
}

Report mixed_report() {
  Run before{
      .cases = {timed_result("fine", 80), timed_result("slow", 100), timed_result("gone", 1)}};
  Report report{
      {.cases = {timed_result("fine", 80), timed_result("slow", 200),
                 failed_result("bad", Status::wrong), failed_result("dead", Status::error)}}};
  for (const auto& [index, time_us] : {std::pair(0, 640.0), std::pair(1, 100.0)}) {
    report.run.cases[index].baselines = {timed_result("", time_us).kernel};
    report.run.cases[index].baselines[0].name = "peer";
  }
  report.comparison = compare_runs(before, "main.json", report.run, kDefaultThreshold);
  return report;
}

TEST(Summary, HasCountsMeansAndTheWorstCases) {
  std::string text;
  for (const Cell& line : summary_lines(mixed_report())) text += line.text + "\n";
  EXPECT_EQ(text,
            "4 cases: 2 passed, 1 wrong, 1 could not run\n"
            "Speed-up over peer: geometric mean 2.00x in 2 cases; lowest 0.500x, in slow\n"
            "Share of the floor: geometric mean 32%\n"
            "Furthest from the floor: 20% in slow\n"
            "Against main.json, threshold 3%: 1 equal, 1 regressed, 2 new, 1 missing\n");
}

TEST(Formats, EachShowsEveryKindOfFailure) {
  const Report report = mixed_report();
  EXPECT_THAT(junit_report(report), HasSubstr(R"(tests="5" failures="2" errors="2" skipped="0")"));
  EXPECT_THAT(junit_report(report),
              HasSubstr(R"(<failure message="regressed: +100.0% from 100 us)"));
  for (const char* item :
       {"- **WRONG** bad", "- **ERROR** dead", "**regressed: +100.0%", "**missing** gone"}) {
    EXPECT_THAT(markdown_report(report), HasSubstr(item));
  }
  std::istringstream csv(csv_report(report));
  std::set<std::ptrdiff_t> separators;
  int lines = 0;
  for (std::string line; std::getline(csv, line); ++lines)
    separators.insert(std::ranges::count(line, ','));
  EXPECT_EQ(lines, 6);
  EXPECT_EQ(separators.size(), 1);
  EXPECT_THAT(html_report(report), HasSubstr("Missing: gone"));
}

TEST(Formats, MarkdownFitsACommentAndSaysWhatItLeftOut) {
  Report report;
  for (int i = 0; i < 5000; ++i)
    report.run.cases.push_back(failed_result(std::to_string(i), Status::wrong));
  EXPECT_LT(markdown_report(report).size(), 65536);
  EXPECT_THAT(markdown_report(report), HasSubstr("The result file has "));
}

TEST(ResultFile, Format1OpensWhole) {
  const auto run = read_run(kFixture);
  EXPECT_EQ(nlohmann::json::parse(result_file_text(run)),
            nlohmann::json::parse(read_text(kFixture)));
  EXPECT_EQ(run.cases.at(0).id, "softmax/64x100/f32/cpu/axis=1");
  EXPECT_EQ(run.cases.at(2).kernel.errors.value_or(Errors{}).ratio,
            std::numeric_limits<double>::infinity());
  EXPECT_EQ(opbench("report", {kFixture}).code, 1);
}

TEST(ResultFile, ANewerFormatOrADamagedFileIsRefusedClearly) {
  const Scratch scratch;
  const auto reason = [&](const std::string& from, const std::string& to) {
    std::string text = read_text(kFixture);
    text.replace(text.find(from), from.size(), to);
    return refusal([&] { read_run(scratch.write("r.json", text)); });
  };
  EXPECT_THAT(
      reason("\"format\": 1", "\"format\": 2"),
      HasSubstr("it has result format 2, and this opbench reads format 1; upgrade opbench"));
  EXPECT_THAT(reason("\"format\"", "\"formula\""), HasSubstr("not an opbench result file"));
  EXPECT_THAT(reason("\"time_us\"", "\"tim\""), HasSubstr("cases[0]: key 'time_us' not found"));
  EXPECT_THAT(reason("\"time_us\":", "\"time_us\":-"), HasSubstr("must be above 0"));
  EXPECT_THAT(reason("\"pass\"", "\"passed\""), HasSubstr("unknown status"));
  EXPECT_THAT(reason("\n ]}", R"(], "Cases": []})"), HasSubstr("'Cases' appears twice"));
  EXPECT_THAT(reason("\n ]}", ""), HasSubstr("not valid JSON"));
}

}  // namespace
}  // namespace opbench::test
