#include "app/run/trial.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "app/data/fill.hpp"
#include "app/data/npy.hpp"
#include "app/data/save.hpp"
#include "app/run/buffer_sets.hpp"
#include "app/timing/floor.hpp"
#include "app/timing/sampler.hpp"
#include "app/timing/statistics.hpp"
#include "app/verify/verify.hpp"
#include "reference/number_format.hpp"

namespace opbench {
namespace {

constexpr double kSuspectShareOfFloor = 0.65;

struct Contender {
  Measurement measurement;
  bool is_baseline = false;
  std::unique_ptr<Implementation> implementation;
  std::set<std::uint64_t> examined;  // fingerprints of buffer sets that need no second look
  bool withdrawn = false;
  int launches = 1;
};

std::vector<HostTensor> make_tensors(const Case& test, const std::vector<TensorType>& types) {
  std::vector<HostTensor> tensors(types.size());
  for (std::size_t i = 0; i < types.size(); ++i) {
    const TensorInfo& info = test.op->tensors[i];
    if (test.without.contains(info.name)) continue;
    tensors[i] = HostTensor(types[i]);
    if (test.input_files.contains(info.name)) {
      read_npy(test.input_files.at(info.name), tensors[i]);
    } else if (info.role != Role::output) {
      fill_tensor(tensors[i], test.fill, test.seed, i);
    }
  }
  return tensors;
}

// To a tenth of a nanosecond, which keeps result files short.
double per_launch(double batch_us, int launches) {
  return std::max(1.0, std::round(batch_us / launches * 1e4)) / 1e4;
}

class Trial {
 public:
  Trial(const Case& test, Backend& backend, MemoryPool& pool, const StageListener& on_stage)
      : test_(test), backend_(backend), on_stage_(on_stage) {
    enlist(test.kernel, false);
    for (const std::string& name : test.baselines.value_or(std::vector<std::string>())) {
      enlist(name, true);
    }
    on_stage_("");

    const std::vector<TensorType> types = test.op->tensor_types(test.problem);
    const auto bytes = static_cast<std::size_t>(outcome_.result.bytes);
    std::size_t workspace_bytes = 0;
    for (const Contender& contender : contenders_) {
      workspace_bytes = std::max(workspace_bytes, contender.implementation->workspace_bytes());
    }
    if (test.timed && types.front().elements() > 0)
      copies_ = std::make_unique<Copies>(backend, bytes, test.hot_cache);
    const bool rotates = copies_ && !test.hot_cache;
    sets_ = std::make_unique<BufferSets>(
        backend, test, types, workspace_bytes,
        rotates ? buffer_sets_for(bytes, backend.memory_traits().cache_bytes) : 1);

    const std::size_t copy_bytes = copies_ ? copies_->memory_bytes() : 0;
    std::byte* memory = pool.reserve(copy_bytes + sets_->memory_bytes(), bytes);
    if (copies_) copies_->use_memory(memory);
    sets_->use_memory(memory + copy_bytes);
    tensors_ = make_tensors(test, types);
    sets_->load_inputs(tensors_);
  }

  TrialOutcome run() && {
    for (Contender& contender : contenders_) {
      announce(contender);
      sets_->poison(1);
      backend_.synchronize();
      contender.implementation->launch(sets_->buffers(0));
      backend_.synchronize();
      examine(contender, 1, "");
      if (!contender.is_baseline && !test_.save_folder.empty()) save_tensors(test_, tensors_);
    }
    if (copies_ && !kernel().withdrawn) time();

    outcome_.result.kernel = kernel().measurement;
    for (const Contender& contender : contenders_) {
      if (contender.is_baseline) outcome_.result.baselines.push_back(contender.measurement);
    }
    return std::move(outcome_);
  }

 private:
  Contender& kernel() { return contenders_.front(); }

  void announce(const Contender& contender) {
    on_stage_(contender.is_baseline ? contender.measurement.name : "");
  }

  void enlist(const std::string& name, bool is_baseline) {
    Contender& contender = contenders_.emplace_back();
    contender.measurement.name = name;
    contender.is_baseline = is_baseline;
    announce(contender);
    contender.implementation = implement(name, device_.backend.kind, test_.problem);
    const std::string version = contender.implementation->version();
    if (!version.empty()) outcome_.libraries[name] = version;
  }

  // Checks all that the last run left in the first `sets` buffer sets.
  void examine(Contender& contender, int sets, const std::string& when) {
    const std::size_t workspace_bytes = contender.implementation->workspace_bytes();
    const auto fingerprints = sets_->fingerprints(sets, workspace_bytes);
    Measurement& measurement = contender.measurement;
    for (int set = 0; set < sets && !contender.withdrawn; ++set) {
      if (!contender.examined.insert(fingerprints[set]).second) continue;
      const std::string damage = sets_->damage(set, tensors_, workspace_bytes);
      sets_->read_outputs(set, tensors_);
      const Verdict verdict = verify(test_, tensors_);
      Errors errors = measurement.errors.value_or(Errors{});
      errors.include(verdict.errors);
      measurement.errors = errors;
      if (damage.empty() && verdict.fault.empty()) continue;

      const char* separator = damage.empty() || verdict.fault.empty() ? "" : "; also ";
      if (measurement.status == Status::pass) {
        measurement.message = fmt::format("{}{}{}{}", when, damage, separator, verdict.fault);
      }
      measurement.status = Status::wrong;
      // An inexact baseline is still worth timing, if it harms nothing and always does the same.
      contender.withdrawn = !contender.is_baseline || !damage.empty() || !when.empty();
      if (contender.withdrawn) sets_->load_inputs(tensors_);
    }
  }

  Batch batch_of(Contender& contender, int launches) {
    return {[this, launches] {
              sets_->poison(std::min(launches, sets_->count()));
              copies_->clear_cache();
            },
            [this, &contender, launches] {
              for (int i = 0; i < launches; ++i) {
                contender.implementation->launch(sets_->buffers(i % sets_->count()));
              }
            }};
  }

  SampleSource source_for(Contender& contender, const std::string& method) {
    if (contender.withdrawn) return [] { return std::nullopt; };
    announce(contender);
    contender.launches = launches_per_sample(backend_.make_timer(method, batch_of(contender, 1))());
    const Timer timer = backend_.make_timer(method, batch_of(contender, contender.launches));
    return [this, &contender, timer]() -> std::optional<double> {
      announce(contender);
      const double batch_us = timer();
      examine(contender, std::min(contender.launches, sets_->count()), "in a timed run, ");
      if (contender.withdrawn) return std::nullopt;
      return per_launch(batch_us, contender.launches);
    };
  }

  SampleSource floor_source(const std::string& method) {
    on_stage_("");
    const int launches =
        launches_per_sample(backend_.make_timer(method, copies_->floor_batch(1))());
    return [this, launches, timer = backend_.make_timer(method, copies_->floor_batch(launches))] {
      return per_launch(timer() * copies_->floor_scale(), launches);
    };
  }

  // Everything is timed by the best method that suits all of them.
  std::pair<std::string, std::vector<SampleSource>> make_sources() {
    for (const std::string& method : backend_.timing_methods()) {
      try {
        std::vector<SampleSource> sources;
        for (Contender& contender : contenders_) sources.push_back(source_for(contender, method));
        sources.push_back(floor_source(method));
        return {method, sources};
      } catch (const UnsuitableMethod&) {
        continue;
      }
    }
    throw std::runtime_error("no timing method suits this kernel");
  }

  void time() {
    const auto [method, sources] = make_sources();
    const auto samples = sample_in_turn(sources);
    on_stage_("");
    for (std::size_t i = 0; i < contenders_.size(); ++i) {
      if (samples[i].empty()) continue;
      contenders_[i].measurement.samples_us = samples[i];
      contenders_[i].measurement.time_us = summarize(samples[i]).median;
    }

    Result& result = outcome_.result;
    const double floor_us = summarize(samples.back()).median;
    result.floor_us = floor_us;
    result.timing = {method, test_.hot_cache ? "hot" : "cold", kernel().launches,
                     std::min(kernel().launches, sets_->count())};
    if (std::string cause = backend_.disturbance(); !cause.empty())
      result.warnings.push_back(std::move(cause));
    if (kernel().measurement.time_us.value_or(floor_us) < kSuspectShareOfFloor * floor_us) {
      result.warnings.emplace_back("the time is well under the floor; is all of the work timed?");
    }
  }

  const Case& test_;
  Backend& backend_;
  const StageListener& on_stage_;
  DeviceInfo device_ = backend_.device();
  TrialOutcome outcome_{blank_result(test_, device_), {}};
  std::vector<Contender> contenders_;
  std::unique_ptr<Copies> copies_;  // absent if the case is not timed
  std::unique_ptr<BufferSets> sets_;
  std::vector<HostTensor> tensors_;
};

}  // namespace

Result blank_result(const Case& test, const DeviceInfo& device) {
  Case placed = test;
  if (test.backend.kind == "auto") placed.backend.kind = device.backend.kind;
  if (test.backend.device == "all") placed.backend.device = device.backend.device;
  Result result;
  result.id = case_id(placed);
  result.name = test.name;
  result.op = test.problem.op;
  result.shape = test.problem.shape;
  result.dtype = format_of(test.problem.dtype).name;
  result.backend = placed.backend.kind;
  result.device = device.model;
  result.attributes = test.problem.attributes;
  result.reproduce = command_line(placed);
  result.kernel.name = test.kernel;
  result.flops = test.op->flops(test.problem);
  const std::vector<TensorType> types = test.op->tensor_types(test.problem);
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (test.without.contains(test.op->tensors[i].name)) continue;
    result.bytes += static_cast<double>(types[i].bytes());
  }
  return result;
}

TrialOutcome run_trial(const Case& test, Backend& backend, MemoryPool& pool,
                       const StageListener& on_stage) {
  return Trial(test, backend, pool, on_stage).run();
}

}  // namespace opbench
