#include "app/check/diagnosis.hpp"

#include <fmt/format.h>

#include <map>

#include "kernels/arithmetic.hpp"

namespace opbench {
namespace {

using std::int64_t;

constexpr int64_t kRaceRepeats = 200;

// What the kind of failure says by itself.
std::string symptom(const Result& result) {
  for (const auto& [words, meaning] :
       {std::pair("timed out", "a hang"), std::pair("sync is missing", "a missing sync"),
        std::pair("unmatched barrier", "an unmatched barrier"),
        std::pair(" overflows", "an overflow of on-chip memory"),
        std::pair("launch failed", "an invalid launch"),
        std::pair("misaligned address", "a misaligned access"),
        std::pair("illegal", "an access out of bounds"), std::pair("the worker", "a crash"),
        std::pair("wrote past", "a write out of bounds"),
        std::pair("wrote before", "a write out of bounds"),
        std::pair("changed the input", "a write to an input"),
        std::pair("still being written", "work left running"),
        std::pair("pinned", "a pinned cache"), std::pair("never written", "elements never written"),
        std::pair(" NaN: ", "NaN, as from a read out of bounds")}) {
    if (result.kernel.message.find(words) != std::string::npos) return meaning;
  }
  if (result.kernel.status != Status::wrong) return "an error";
  constexpr double kNearMiss = 0.01;
  const bool close =
      result.kernel.errors.value_or(Errors{}).max_rel < kNearMiss && result.dtype == "f32";
  return close ? "slightly wrong values, as from low precision or a missed element"
               : "wrong values";
}

std::string fault_shown_by(const Case& test) {
  const auto fill = std::ranges::find(test.op->hard_fills, test.fill, &HardFill::name);
  if (fill != test.op->hard_fills.end() && !fill->fault.empty()) return fill->fault;
  return fmt::format("it fails on the values of --fill {}", test.fill);
}

class Doctor {
 public:
  Doctor(const Case& test, const Result& result, const Probes& probes, const Experiment& run)
      : finding_{test, result, {}, {}}, probes_(probes), run_(run) {}

  Finding examine() && {
    shrink();
    Case& test = finding_.test;
    if (is_intermittent()) return conclude("a race: the same input gives different results", "");
    if (!test.misalign.empty()) {
      return conclude(fmt::format("it needs aligned pointers: {} when {} is off a 16-byte boundary",
                                  symptom(finding_.result), test.misalign.begin()->first),
                      "aligned");
    }
    if (test.fill != "normal") {
      const bool infinite = test.fill == "masked" || test.fill == "tail";
      return conclude(fault_shown_by(test), infinite ? "finite" : "fill != " + test.fill);
    }
    return blame_sizes();
  }

 private:
  Finding conclude(std::string cause, std::string assumption) {
    finding_.cause = std::move(cause);
    finding_.assumption = std::move(assumption);
    return std::move(finding_);
  }

  enum class Trial : std::uint8_t { not_run, passed, adopted };

  // Takes the simpler case for the finding if it fails too.
  Trial adopt(const Case& simpler) {
    const auto result = run_(simpler);
    if (!result) return Trial::not_run;
    if (result->kernel.status == Status::pass) return Trial::passed;
    finding_.test = simpler;
    finding_.result = *result;
    return Trial::adopted;
  }

  [[nodiscard]] int64_t size_of(const Extent& extent) const {
    return Probes::sizes_of(finding_.test)[extent.index];
  }

  [[nodiscard]] Case with(const Extent& extent, int64_t size) const {
    Sizes sizes = Probes::sizes_of(finding_.test);
    sizes[extent.index] = size;
    return probes_.resized(finding_.test, sizes);
  }

  // False too if none of the sizes could be tried.
  [[nodiscard]] bool all_pass(const Extent& extent, std::initializer_list<int64_t> sizes) const {
    bool tried = false;
    for (const int64_t size : sizes) {
      const auto result = run_(with(extent, size));
      if (result && result->kernel.status != Status::pass) return false;
      tried = tried || result;
    }
    return tried;
  }

  void drop_hardships() {
    Case plain = finding_.test;
    plain.fill = "normal";
    if (finding_.test.fill != plain.fill) adopt(plain);
    for (const auto& [tensor, shift] : std::map(finding_.test.misalign)) {
      Case aligned = finding_.test;
      aligned.misalign.erase(tensor);
      adopt(aligned);
    }
  }

  void shrink() {
    drop_hardships();
    for (const Extent& extent : probes_.extents()) {
      for (const int64_t size : Probes::edges()) {
        if (size >= size_of(extent)) break;
        if (adopt(with(extent, size)) == Trial::passed) largest_passing_[extent.name] = size;
      }
    }
    drop_hardships();
  }

  bool is_intermittent() {
    if (finding_.result.kernel.status != Status::wrong) return false;
    const std::string first = finding_.result.kernel.message;
    Case once = finding_.test;
    once.repeats = 1;
    const bool only_later = first.starts_with("in run ");
    for (int attempt = 0; attempt < 3; ++attempt) {
      const auto again = only_later ? std::nullopt : run_(once);
      if (only_later || (again && again->kernel.status == Status::pass)) {
        finding_.test.repeats = kRaceRepeats;
        return true;
      }
    }
    finding_.test = std::move(once);
    return false;
  }

  Finding blame_sizes() {
    const std::string what = symptom(finding_.result);
    if (element_count(finding_.test.problem.shape) >= int64_t{1} << 31) {
      return conclude(what + " past 2^31 elements: an index may have 32 bits",
                      "numel < 2147483648");
    }
    std::vector<Extent> order = probes_.extents();
    std::ranges::sort(order, {}, [](const Extent& extent) {
      return std::pair(extent.index != Extent::kDim, extent.name);
    });
    for (const Extent& extent : order) {
      const int64_t size = size_of(extent);
      for (int64_t step = 2; step <= 1024; step *= 2) {
        const int64_t next = round_up(size, step);
        if (next == size || !all_pass(extent, {next, next + step, next + 2 * step})) continue;
        if (size < step && all_pass(extent, {step + 1, 2 * step + 1, 3 * step - 1})) {
          return conclude(fmt::format("{} when {} is under {}", what, extent.name, step),
                          fmt::format("{} >= {}", extent.name, step));
        }
        if (size >= step && all_pass(extent, {size + 2, next + 1})) break;
        return conclude(fmt::format("{} unless {} is a multiple of {}: the tail is mishandled",
                                    what, extent.name, step),
                        fmt::format("{} % {} == 0", extent.name, step));
      }
    }
    std::ranges::sort(order, std::greater(),
                      [this](const Extent& extent) { return size_of(extent); });
    for (const Extent& extent : order) {
      // A single element along the axis is right in too many wrong kernels to mean anything.
      const int64_t limit = largest_passing_[extent.name];
      if (limit <= (extent.index == Extent::kDim ? 1 : 0)) continue;
      const char* hint = limit >= 65535 && limit <= 65536 ? ": a grid's y and z end at 65,535" : "";
      return conclude(fmt::format("{} when {} is over {}{}", what, extent.name, limit, hint),
                      fmt::format("{} <= {}", extent.name, limit));
    }
    return conclude(what + ", even on the plainest input", "");
  }

  Finding finding_;
  std::map<std::string, int64_t> largest_passing_;  // of each extent
  const Probes& probes_;
  const Experiment& run_;
};

}  // namespace

Finding diagnose(const Case& test, const Result& result, const Probes& probes,
                 const Experiment& run) {
  return Doctor(test, result, probes, run).examine();
}

}  // namespace opbench
