#include "app/check/probes.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/arithmetic.hpp"
#include "reference/usage_error.hpp"

namespace opbench {

using std::int64_t;

namespace {

constexpr const char* kNoSize =
    "the call names no size, so check cannot vary them; give its one shape with --shape";

// In a product of matrices, this many multiplications count as one element.
constexpr int64_t kProductsPerElement = 8;

}  // namespace

double Probes::work_of(const Case& test) {
  constexpr int64_t kLeastForARow = 32;
  if (!test.op->multiplies_matrices) return static_cast<double>(element_count(test.problem.shape));
  double work = test.op->flops(test.problem) / (2 * kProductsPerElement);
  for (const TensorType& type : test.op->tensor_types(test.problem)) {
    const int64_t rows = element_count(std::span(type.shape).first(type.shape.size() - 1));
    work = std::max(work, static_cast<double>(std::max(type.elements(), kLeastForARow * rows)));
  }
  return work;
}

Probes::Probes(std::vector<Case> bases, bool fixed_shape, const Assumptions& assumptions)
    : bases_(std::move(bases)), assumptions_(&assumptions), random_(bases_.front().seed) {
  if (fixed_shape) return;
  const Case& base = bases_.front();
  const KernelName kernel(base.kernel);
  const std::set<std::string> used = identifiers_in(base.call);
  const auto told = [&](const char* size) {
    return used.contains(size) || assumptions.mention(size);
  };
  if (base.op->extents) {
    for (std::size_t i = 0; i < base.op->extents->names.size(); ++i) {
      const std::string& name = base.op->extents->names[i];
      if (!name.empty() && (!kernel.needs_call() || told(name.c_str())))
        extents_.push_back({i, name});
    }
    if (extents_.empty()) fail(kNoSize);
    return;
  }
  const bool told_dim = told("dim") || told("cols");
  const bool told_outer = told("outer") || told("rows");
  if (kernel.needs_call() && !told_dim && !told("numel")) fail(kNoSize);
  const bool may_stride = std::ranges::count(base.op->sizes, "inner", &SizeInfo::name) > 0;
  strided_ = kernel.path.empty() && may_stride ? !told("rows") && !told("cols") : told("inner");
  if (!kernel.needs_call() || told_outer || (told_dim && told("numel"))) {
    extents_.push_back({Extent::kOuter, strided_ ? "outer" : "rows"});
  }
  extents_.push_back({Extent::kDim, strided_ ? "dim" : "cols"});
  if (strided_) extents_.push_back({Extent::kInner, "inner"});
}

const std::vector<int64_t>& Probes::edges() {
  static const std::vector<int64_t> sizes = [] {
    std::set<int64_t> all{6,   12,   24,   40,   48,   80,   96,    100,   192,   384,    768,
                          781, 1000, 1001, 1536, 3584, 5120, 12288, 30522, 50257, 128256, 151936};
    for (int64_t power = 2; power <= 1 << 24; power *= 2) all.insert({power - 1, power, power + 1});
    return std::vector(all.begin(), all.end());
  }();
  return sizes;
}

Sizes Probes::sizes_of(const Case& test) {
  if (test.op->extents) return test.op->extents->of(test.problem);
  const AxisView view = test.problem.axis_view();
  return {view.outer, view.dim, view.inner};
}

Case Probes::resized(Case test, const Sizes& sizes) const {
  Sizes told(sizes_of(test).size());
  for (const Extent& extent : extents_)
    told[extent.index] = extent.index < sizes.size() ? sizes[extent.index] : 1;
  if (test.op->extents) {
    Problem& problem = test.problem;
    for (const AttributeInfo& info : test.op->attributes) {
      if (problem.attributes.at(info.name) == info.default_for(problem) && info.of_shape)
        problem.attributes.erase(info.name);
    }
    test.op->extents->resize(problem, told);
    for (const AttributeInfo& info : test.op->attributes)
      problem.attributes.emplace(info.name, info.default_for(problem));
    return test;
  }
  const AxisView view = view_of(told);
  test.problem.shape = {view.outer, view.dim};
  if (view.inner > 1) test.problem.shape.push_back(view.inner);
  test.problem.attributes["axis"] = int64_t{1};
  return test;
}

int64_t Probes::random_size(int64_t most) {
  const double share = std::uniform_real_distribution()(random_);
  const int64_t any =
      std::llround(std::pow(static_cast<double>(std::max<int64_t>(most, 1)), share));
  const std::vector<int64_t> landmarks = assumptions_->landmarks();
  const auto kind = random_() % 8;
  if (kind < 3 && !landmarks.empty()) {
    const int64_t mark = pick(landmarks);
    return std::max<int64_t>(
        1, kind == 0 ? mark - 1 + static_cast<int64_t>(random_() % 3) : round_up(any, mark));
  }
  if (kind == 7) return any;
  if (kind == 6) return round_up(any, 8);
  return *std::ranges::lower_bound(edges(), std::min(any, edges().back()));
}

// One hardship at a time, mostly, so that a failure points at its cause.
void Probes::add_hardship(Case& test) {
  const auto hardship = random_() % 8;
  if (hardship < 3 && test.input_files.empty()) test.fill = pick(test.op->hard_fills).name;
  if (hardship == 3 || hardship == 4)
    test.misalign[pick(test.op->tensors).name] = pick(std::array{1, 2, 3, 4});
  for (const TensorInfo& tensor : test.op->tensors) {
    if (hardship == 5 && random_() % 4 == 0) test.misalign[tensor.name] = 1;
  }
}

std::optional<Sizes> Probes::random_sizes(int64_t room) {
  Sizes sizes(extents_.back().index + 1, 1);
  std::vector<Extent> order = extents_;
  std::shuffle(order.begin(), order.end(), random_);
  for (const Extent& extent : order) {
    const bool stays_one = strided_ && extent.index == Extent::kInner && random_() % 2 == 0;
    sizes[extent.index] = stays_one ? 1 : random_size(room / element_count(sizes));
    if (element_count(sizes) > 4 * room) return std::nullopt;
  }
  return sizes;
}

std::optional<Case> Probes::next(int64_t most_elements) {
  constexpr int kTries = 2000;
  for (int attempt = 0; attempt < kTries; ++attempt) {
    Case test = pick(bases_);
    if (!extents_.empty()) {
      // Assumptions may demand more than was asked for, so the room grows with the tries.
      const int64_t room = most_elements << (attempt / 200);
      const auto sizes =
          random_sizes(test.op->multiplies_matrices ? kProductsPerElement * room : room);
      if (!sizes) continue;
      test = resized(test, *sizes);
      // One size may set another.
      if (!assumptions_->allow(test) ||
          (test.op->multiplies_matrices && work_of(test) > static_cast<double>(room)))
        continue;
    }
    add_hardship(test);
    test.repeats = std::max<int64_t>(test.repeats, work_of(test) <= 1 << 16 ? 20 : 3);
    if (!assumptions_->allow(test)) continue;
    test.seed = ++count_;
    return test;
  }
  return std::nullopt;
}

std::vector<Case> Probes::huge() {
  constexpr int64_t kPast = (int64_t{1} << 31) + (1 << 20);
  const auto narrowest =
      std::ranges::min_element(bases_, {}, [](const Case& c) { return size_of(c.problem.dtype); });
  std::vector<Case> cases;
  const auto add_first_allowed = [&](const std::vector<Sizes>& choices) {
    for (const Sizes& sizes : choices) {
      const Case test = resized(*narrowest, sizes);
      if (assumptions_->allow(test) && element_count(test.problem.shape) >= int64_t{1} << 31)
        return cases.push_back(test);
    }
  };
  if (const auto& extents = narrowest->op->extents; extents && !extents->huge.empty()) {
    add_first_allowed(extents->huge);
    return cases;
  }
  std::vector<Sizes> many_rows;
  std::vector<int64_t> widths = assumptions_->landmarks();
  widths.insert(widths.begin(), {1024, 256, 4096});
  for (const int64_t width : widths)
    many_rows.push_back({round_up(ceil_div(kPast, width), 1024), width, 1});
  if (extents_.size() > 1) add_first_allowed(many_rows);
  if (!extents_.empty()) add_first_allowed({{1, kPast, 1}});
  return cases;
}

}  // namespace opbench
