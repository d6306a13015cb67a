// Softmax as one would write it with Eigen in f32, given the same threads as our kernel.

#include <fmt/format.h>

#include <Eigen/Core>
#include <algorithm>

#include "kernels/implementation.hpp"
#include "kernels/softmax.hpp"
#include "reference/element_type.hpp"

namespace opbench {
namespace {

using Eigen::Index;

constexpr Index kThreadedElements = 1 << 14;

template <class T>
void along_rows(const SoftmaxProblem& problem, const T* x, T* y) {
  using Row = Eigen::Array<T, Eigen::Dynamic, 1>;
  const AxisView& view = problem.view;
#pragma omp parallel for if (view.elements() >= kThreadedElements)
  for (Index row = 0; row < view.outer; ++row) {
    const Eigen::Map<const Row> stored(x + row * view.dim, view.dim);
    const auto& in = stored.template cast<float>();
    Eigen::Map<Row> out(y + row * view.dim, view.dim);
    const float max = in.maxCoeff();
    const float sum = (in - max).exp().sum();
    if (problem.kind == SoftmaxKind::softmax) {
      out = ((in - max).exp() / sum).template cast<T>();
    } else {
      out = (in - max - std::log(sum)).template cast<T>();
    }
  }
}

template <class T>
void along_columns(const SoftmaxProblem& problem, const T* x, T* y) {
  constexpr Index kStrip = 256;
  using Row = Eigen::Array<T, Eigen::Dynamic, 1>;
  using Strip = Eigen::Array<float, Eigen::Dynamic, 1, Eigen::ColMajor, kStrip>;
  const AxisView& view = problem.view;
#pragma omp parallel for collapse(2) if (view.elements() >= kThreadedElements)
  for (Index slab = 0; slab < view.outer; ++slab) {
    for (Index column = 0; column < view.inner; column += kStrip) {
      const Index width = std::min(kStrip, view.inner - column);
      const auto offset = [&](Index row) { return (slab * view.dim + row) * view.inner + column; };
      const auto in = [&](Index row) -> Strip {
        return Eigen::Map<const Row>(x + offset(row), width).template cast<float>();
      };
      Strip max = in(0);
      for (Index row = 1; row < view.dim; ++row) max = max.max(in(row));
      Strip sum = Strip::Zero(width);
      for (Index row = 0; row < view.dim; ++row) sum += (in(row) - max).exp();
      const Strip log_sum = sum.log();
      for (Index row = 0; row < view.dim; ++row) {
        Eigen::Map<Row> out(y + offset(row), width);
        if (problem.kind == SoftmaxKind::softmax) {
          out = ((in(row) - max).exp() / sum).template cast<T>();
        } else {
          out = (in(row) - max - log_sum).template cast<T>();
        }
      }
    }
  }
}

class EigenSoftmax final : public Implementation {
 public:
  explicit EigenSoftmax(const Problem& problem) : problem_(as_softmax(problem)) {}

  [[nodiscard]] Library library() const override {
    return {"eigen",
            fmt::format("{}.{}.{}", EIGEN_WORLD_VERSION, EIGEN_MAJOR_VERSION, EIGEN_MINOR_VERSION)};
  }

  void launch(const Buffers& buffers) override {
    with_element_type(problem_.dtype, [&]<class T>(T) {
      const auto run = problem_.view.inner == 1 ? along_rows<T> : along_columns<T>;
      run(problem_, static_cast<const T*>(buffers.tensors[0]), static_cast<T*>(buffers.tensors[1]));
    });
  }

 private:
  SoftmaxProblem problem_;
};

const Registration<Provider> registration(
    {"eigen", "cpu", {"softmax", "log_softmax"}, make_implementation<EigenSoftmax>});

}  // namespace
}  // namespace opbench
