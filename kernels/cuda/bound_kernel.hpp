#pragma once

#include <cuda_runtime_api.h>

#include <type_traits>

#include "kernels/implementation.hpp"

namespace opbench::cuda {

// A family's kernel as an implementation. Describe and Bind read a Problem. The kernel is made
// from the description and, if its plan depends on them, from which tensors are present.
template <class Kernel, auto Describe, auto Bind>
class BoundKernel final : public Implementation {
 public:
  explicit BoundKernel(const Problem& problem) : bind_(Bind(problem)), kernel_(plan(problem)) {}

  [[nodiscard]] std::size_t workspace_bytes() const override { return kernel_.workspace_bytes(); }

  void launch(const Buffers& buffers) override {
    kernel_(bind_(buffers.tensors), buffers.workspace, static_cast<cudaStream_t>(buffers.stream));
  }

 private:
  [[nodiscard]] Kernel plan(const Problem& problem) const {
    if constexpr (std::is_constructible_v<Kernel, decltype(Describe(problem)),
                                          decltype(bind_.placeholders())>) {
      return Kernel(Describe(problem), bind_.placeholders());
    } else {
      return Kernel(Describe(problem));
    }
  }

  std::invoke_result_t<decltype(Bind), const Problem&> bind_;
  Kernel kernel_;
};

}  // namespace opbench::cuda
