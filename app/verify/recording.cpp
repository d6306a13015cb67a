#include "app/verify/recording.hpp"

#include <chrono>
#include <mutex>

namespace opbench {

void RecordedReference::play(std::span<const HostTensor> tensors, const ReferenceSink& sink) {
  constexpr double kFlopsWorthKeeping = 1000;  // for each element of the first tensor
  const auto elements = static_cast<double>(element_count(test_->problem.shape));
  if (test_->op->flops(test_->problem) <= kFlopsWorthKeeping * elements)
    return test_->op->reference(test_->problem, tensors, sink);
  if (blocks_.empty()) record(tensors);
#pragma omp parallel for schedule(dynamic)
  for (const Block& block : blocks_)
    sink({block.tensor, block.offsets, block.values.data(), block.terms.data()});
}

void RecordedReference::record(std::span<const HostTensor> tensors) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kInterval(250);
  double total = 0;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (test_->op->tensors[i].role == Role::output)
      total += static_cast<double>(tensors[i].type.elements());
  }
  double done = 0;
  auto next_report = Clock::now() + 2 * kInterval;
  std::mutex mutex;
  test_->op->reference(test_->problem, tensors, [&](const ReferenceBlock& block) {
    const std::size_t count = block.offsets.size();
    Block copy{block.tensor,
               {block.offsets.begin(), block.offsets.end()},
               {block.values, block.values + count},
               {block.terms, block.terms + count}};
    const std::scoped_lock lock(mutex);
    blocks_.push_back(std::move(copy));
    done += static_cast<double>(count);
    if (Clock::now() < next_report) return;
    progress_(done / total);
    next_report = Clock::now() + kInterval;
  });
}

}  // namespace opbench
