// Three passes over each row, the later two from the cache: the mean, the centred squares, the
// result.

#include "kernels/cpu/row_norm.hpp"

#include <cmath>

#include "kernels/cpu/parallel.hpp"
#include "kernels/cpu/targets.hpp"
#include "kernels/implementation.hpp"

// Highway includes this file again for each target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/row_norm.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/cpu/storage-inl.hpp"
#include "kernels/cpu/sum-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

template <class Storage, class Parameters>
class Row {
 public:
  Row(const RowNormProblem& problem, const RowNormTensors& tensors, int64_t index)
      : problem_(problem), tensors_(tensors), index_(index), start_(index * problem.cols) {}

  void normalise() const {
    const float mean = problem_.centred ? average([](Floats s) OPBENCH_INLINED { return s; }) : 0;
    const float variance = average([mean](Floats s) OPBENCH_INLINED {
      const Floats centred = hn::Sub(s, splat(mean));
      return hn::Mul(centred, centred);
    });
    const float rstd = 1 / std::sqrt(variance + problem_.eps);
    if (tensors_.mean != nullptr) tensors_.mean[index_] = std::isfinite(mean) ? mean : NAN;
    if (tensors_.rstd != nullptr) tensors_.rstd[index_] = rstd;

    int64_t column = 0;
    for (; column + kLanes <= problem_.cols; column += kLanes) write(column, kLanes, mean, rstd);
    if (column < problem_.cols) write(column, problem_.cols - column, mean, rstd);
  }

 private:
  template <class From>
  static HWY_INLINE Floats load(const void* tensor, int64_t offset, int64_t count) {
    return load_up_to<From>(static_cast<const typename From::Element*>(tensor) + offset, count);
  }

  template <class To>
  HWY_INLINE void store(Floats value, void* tensor, int64_t column, int64_t count) const {
    if (tensor != nullptr)
      store_up_to<To>(value, static_cast<typename To::Element*>(tensor) + start_ + column, count);
  }

  [[nodiscard]] HWY_INLINE Floats sum_at(int64_t column, int64_t count) const {
    const Floats x = load<Storage>(tensors_.x, start_ + column, count);
    if (tensors_.addend == nullptr) return x;
    const Floats s = hn::MulAdd(x, splat(problem_.alpha),
                                load<Storage>(tensors_.addend, start_ + column, count));
    if (tensors_.bias == nullptr) return s;
    return hn::Add(s,
                   load<Storage>(tensors_.bias, (problem_.full_bias ? start_ : 0) + column, count));
  }

  template <class Term>
  [[nodiscard]] HWY_INLINE float average(const Term& term) const {
    int64_t column = 0;
    Floats total = combine_batch<add>(
        accurate_sums(problem_.cols / (kBatchSize * kLanes), [&]() OPBENCH_INLINED {
          return make_batch([&](int) OPBENCH_INLINED {
            return term(sum_at((column += kLanes) - kLanes, kLanes));
          });
        }));
    for (; column < problem_.cols; column += kLanes) {
      const int64_t count = std::min(kLanes, problem_.cols - column);
      total =
          add(total, hn::IfThenElseZero(hn::FirstN(kFloats, count), term(sum_at(column, count))));
    }
    return hn::GetLane(hn::SumOfLanes(kFloats, total)) / static_cast<float>(problem_.cols);
  }

  HWY_INLINE void write(int64_t column, int64_t count, float mean, float rstd) const {
    const Floats s = sum_at(column, count);
    Floats y = hn::Mul(hn::Sub(s, splat(mean)), splat(rstd));
    if (tensors_.gamma != nullptr) y = hn::Mul(y, load<Parameters>(tensors_.gamma, column, count));
    if (tensors_.beta != nullptr) y = hn::Add(y, load<Parameters>(tensors_.beta, column, count));
    store<Storage>(y, tensors_.y, column, count);
    store<F32Storage>(y, tensors_.y_f32, column, count);
    store<Storage>(s, tensors_.sum, column, count);
  }

  // Copies, so that the compiler knows that no store changes them.
  RowNormProblem problem_;
  RowNormTensors tensors_;
  int64_t index_;
  int64_t start_;
};

template <class Storage, class Parameters>
void normalise_rows(const RowNormProblem& problem, const RowNormTensors& tensors) {
  parallel_ranges(problem.rows, threads_for(problem.rows * problem.cols), [&](Range rows) HWY_ATTR {
    for (int64_t row = rows.begin; row < rows.end; ++row)
      Row<Storage, Parameters>(problem, tensors, row).normalise();
  });
}

template <class Storage>
void with_parameters(const RowNormProblem& problem, const RowNormTensors& tensors) {
  if (problem.parameter_dtype == Dtype::f32)
    return normalise_rows<Storage, F32Storage>(problem, tensors);
  normalise_rows<Storage, Storage>(problem, tensors);
}

void run_row_norm(const RowNormProblem& problem, const RowNormTensors& tensors) {
  if (problem.dtype == Dtype::f16) return with_parameters<HalfStorage<F16>>(problem, tensors);
  if (problem.dtype == Dtype::bf16) return with_parameters<HalfStorage<Bf16>>(problem, tensors);
  with_parameters<F32Storage>(problem, tensors);
}

}  // namespace
}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opbench::cpu {
namespace {

HWY_EXPORT(run_row_norm);

class BuiltinRowNorm final : public Implementation {
 public:
  explicit BuiltinRowNorm(const Problem& problem)
      : op_(row_norm_operator(problem)), problem_(as_row_norm(problem)) {}

  void launch(const Buffers& buffers) override { row_norm(problem_, op_.arrange(buffers.tensors)); }

 private:
  const RowNormOperator& op_;
  RowNormProblem problem_;
};

const Registration<Provider> registration({"builtin", "cpu", row_norm_names(),
                                           make_implementation<BuiltinRowNorm>});

}  // namespace

void row_norm(const RowNormProblem& problem, const RowNormTensors& tensors) {
  HWY_DYNAMIC_DISPATCH(run_row_norm)(problem, tensors);
}

}  // namespace opbench::cpu
#endif
