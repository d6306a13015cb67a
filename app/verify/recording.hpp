#pragma once

#include <functional>
#include <span>
#include <vector>

#include "app/spec/case.hpp"

namespace opbench {

// A case's reference for one set of inputs. Where it takes long to work out, it says how far it has
// got, and is kept for the next caller.
class RecordedReference {
 public:
  using Progress = std::function<void(double share)>;

  explicit RecordedReference(
      const Case& test, Progress progress = [](double) {})
      : test_(&test), progress_(std::move(progress)) {}

  void play(std::span<const HostTensor> tensors, const ReferenceSink& sink);

 private:
  struct Block {
    std::size_t tensor;
    std::vector<std::int64_t> offsets;
    std::vector<double> values;
    std::vector<double> terms;
  };

  void record(std::span<const HostTensor> tensors);

  const Case* test_;
  Progress progress_;
  std::vector<Block> blocks_;
};

}  // namespace opbench
