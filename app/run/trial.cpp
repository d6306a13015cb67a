#include "app/run/trial.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <set>
#include <stdexcept>

#include "app/data/save.hpp"
#include "app/data/tensors.hpp"
#include "app/run/buffer_sets.hpp"
#include "app/timing/floor.hpp"
#include "app/timing/sampler.hpp"
#include "app/timing/statistics.hpp"
#include "app/user/implementations.hpp"
#include "app/verify/verify.hpp"
#include "reference/number_format.hpp"

namespace opbench {
namespace {

using Activity = Stage::Activity;

constexpr double kSuspectShareOfFloor = 0.65;

struct Contender {
  Measurement measurement;
  bool is_baseline = false;
  std::unique_ptr<Implementation> implementation;
  std::set<std::uint64_t> examined;  // fingerprints of buffer sets that need no second look
  std::set<std::size_t> unchecked;   // outputs that it does not compute
  std::int64_t runs_seen = 0;
  bool withdrawn = false;
  int launches = 1;
};

// To a tenth of a nanosecond, which keeps result files short.
double per_launch(double batch_us, int launches) {
  return std::max(1.0, std::round(batch_us / launches * 1e4)) / 1e4;
}

class Trial {
 public:
  Trial(const Case& test, Backend& backend, MemoryPool& pool, const TrialOptions& options)
      : test_(test), backend_(backend), options_(options), capture_(options.capture) {
    enlist();
    const std::vector<TensorType> types = test.op->tensor_types(test.problem);
    const auto bytes = static_cast<std::size_t>(outcome_.result.bytes);
    std::size_t workspace_bytes = 0;
    for (const Contender& contender : contenders_) {
      workspace_bytes = std::max(workspace_bytes, contender.implementation->workspace_bytes());
    }
    if (test.timed && !device_.is_simulated && types.front().elements() > 0)
      copies_ = std::make_unique<Copies>(backend, bytes, test.hot_cache);
    sets_ = std::make_unique<BufferSets>(backend, test, types, workspace_bytes,
                                         copies_ ? set_count(bytes) : 1);

    const std::size_t copy_bytes = copies_ ? copies_->memory_bytes() : 0;
    std::byte* memory = pool.reserve(copy_bytes + sets_->memory_bytes(), bytes);
    if (copies_) copies_->use_memory(memory);
    sets_->use_memory(memory + copy_bytes);
    tensors_ = make_tensors(test);
    lead_in_ = lead_in_calls(bytes, backend.memory_traits(), test.hot_cache);
  }

  TrialOutcome run() && {
    // A kernel that remembers results by address gives itself away when the data there changes.
    sets_->load_decoy();
    run_once(kernel());
    sets_->load_inputs(tensors_);
    if (test_.exact_buffers) {
      Implementation& code = *kernel().implementation;
      run_on_exact_buffers(backend_, test_, tensors_, code.workspace_bytes(),
                           [&](const Buffers& buffers) {
                             code.launch(buffers);
                             code.finish();
                           });
    }
    for (Contender& contender : contenders_) {
      for (std::int64_t run = 1; run <= test_.repeats && !contender.withdrawn; ++run) {
        run_once(contender);
        if (run == 1) note_unchecked_outputs(contender);
        examine(contender, 1, run == 1 ? "" : fmt::format("in run {}, ", run));
      }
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

  [[nodiscard]] int set_count(std::size_t bytes) const {
    const MemoryTraits memory = backend_.memory_traits();
    if (test_.works_in_place()) return in_place_sets_for(bytes, memory, test_.hot_cache);
    return test_.hot_cache ? 1 : buffer_sets_for(bytes, memory.cache_bytes);
  }

  // Code that overwrites its inputs gets each set once, so that every call has valid data.
  [[nodiscard]] int launches_for(double single_launch_us) const {
    return std::min(launches_per_sample(single_launch_us),
                    (test_.works_in_place() ? sets_->count() : kMaxLaunches) - lead_in_);
  }

  void announce(const Contender& contender, Activity activity = Activity::other) const {
    options_.on_stage({contender.is_baseline ? contender.measurement.name : "", activity});
  }

  void enlist() {
    contenders_.push_back({.measurement = {.name = test_.kernel}});
    for (const std::string& name : test_.baselines.value_or(std::vector<std::string>())) {
      contenders_.push_back({.measurement = {.name = name}, .is_baseline = true});
    }
    // PyTorch goes first: it needs its own copies of NVIDIA's libraries, and we can use any.
    for (const bool python : {true, false}) {
      for (Contender& contender : contenders_) {
        if (KernelName(contender.measurement.name).needs_python() == python) implement(contender);
      }
    }
    options_.on_stage({});
  }

  void implement(Contender& contender) {
    announce(contender);
    const std::string& name = contender.measurement.name;
    contender.implementation = implement_for(test_, name, contender.is_baseline, device_);
    const Implementation& code = *contender.implementation;
    capture_ = capture_ && code.uses_given_stream();
    if (const auto library = code.library(); !library.name.empty())
      outcome_.libraries[library.name] = library.version;
  }

  // After a first run, since only that shows what a Python function returns.
  void note_unchecked_outputs(Contender& contender) {
    const Implementation& code = *contender.implementation;
    std::vector<std::string> names;
    const std::vector<TensorInfo>& tensors = test_.op->tensors;
    const auto main_output =
        std::ranges::find_if(
            tensors,
            [&](const TensorInfo& t) { return t.role == Role::output && !test_.leaves_out(t); }) -
        tensors.begin();
    for (std::size_t i = main_output + 1; i < tensors.size(); ++i) {
      if (tensors[i].role != Role::output || test_.leaves_out(tensors[i]) ||
          !tensors[i].overwrites.empty() || code.computes(tensors[i].name))
        continue;
      contender.unchecked.insert(i);
      names.push_back(tensors[i].name);
    }
    if (names.empty()) return;
    outcome_.result.warnings.push_back(
        fmt::format("{}: gives no {}, so only its other outputs are checked",
                    contender.measurement.name, fmt::join(names, " or ")));
  }

  void run_once(Contender& contender) {
    sets_->reset(1);
    backend_.synchronize();
    backend_.take_simulated_counts();
    announce(contender, Activity::calling_once);
    contender.implementation->launch(sets_->buffers(0));
    if (!contender.implementation->uses_given_stream()) backend_.synchronize();
    contender.implementation->finish();
    sets_->glimpse(0);
    backend_.synchronize();
    announce(contender);
    contender.measurement.simulated = backend_.take_simulated_counts();
  }

  static void condemn(Contender& contender, const std::string& message) {
    if (contender.measurement.status == Status::pass) contender.measurement.message = message;
    contender.measurement.status = Status::wrong;
  }

  void examine_set(Contender& contender, int set, const std::string& when) {
    const std::string damage =
        sets_->damage(set, tensors_, contender.implementation->workspace_bytes());
    sets_->read_outputs(set, tensors_);
    const Verdict verdict = verify(test_, tensors_, contender.unchecked, &reference_);
    Errors errors = contender.measurement.errors.value_or(Errors{});
    errors.include(verdict.errors);
    contender.measurement.errors = errors;
    if (damage.empty() && verdict.fault.empty()) return;

    const char* separator = damage.empty() || verdict.fault.empty() ? "" : "; also ";
    condemn(contender, fmt::format("{}{}{}{}", when, damage, separator, verdict.fault));
    // An inexact baseline is still worth timing, if it harms nothing and always does the same.
    contender.withdrawn = !contender.is_baseline || !damage.empty() || !when.empty();
  }

  // Checks all that the last `launches` calls left behind.
  void examine(Contender& contender, int launches, const std::string& when) {
    const int sets = std::min(launches, sets_->count());
    const auto fingerprints =
        sets_->fingerprints(sets, contender.implementation->workspace_bytes());
    for (int set = 0; set < sets && !contender.withdrawn; ++set) {
      if (contender.examined.insert(fingerprints[set]).second) examine_set(contender, set, when);
    }
    contender.runs_seen += sets;
    if (contender.runs_seen > 1) contender.measurement.same_bits = contender.examined.size() == 1;
    std::string misdeed = backend_.release_pinned_cache();
    if (const std::string late = sets_->late_output((launches - 1) % sets_->count());
        !late.empty()) {
      misdeed = late + " was still being written after the call, by another stream or thread";
      contender.measurement.status = Status::pass;  // this explains whatever else was found
      outcome_.tainted = true;
    }
    if (!misdeed.empty()) condemn(contender, when + misdeed);
    contender.withdrawn = contender.withdrawn || !misdeed.empty();
    if (contender.withdrawn) sets_->load_inputs(tensors_);
  }

  // An untimed call could also write the outputs of the timed ones, which would then only idle.
  void undo_work_done_ahead(int calls) {
    const int call = std::uniform_int_distribution(lead_in_, calls - 1)(random_);
    sets_->reset_spot(call % sets_->count(), random_());
  }

  Timer timer_for(Contender& contender, int launches) {
    Implementation& code = *contender.implementation;
    announce(contender, capture_ ? Activity::capturing : Activity::other);
    const int calls = lead_in_ + launches;
    const auto call = [this, &code](int first, int end) {
      for (int i = first; i < end; ++i) code.launch(sets_->buffers(i % sets_->count()));
    };
    Timer timer = backend_.make_timer({[this, call, calls] {
                                         sets_->reset(std::min(calls, sets_->count()));
                                         copies_->clear_cache();
                                         if (lead_in_ == 0) return;
                                         call(0, lead_in_);
                                         undo_work_done_ahead(calls);
                                       },
                                       [this, call, calls] { call(lead_in_, calls); },
                                       [this, &code, calls] {
                                         code.finish();
                                         sets_->glimpse((calls - 1) % sets_->count());
                                       }},
                                      capture_);
    announce(contender);
    return timer;
  }

  double single_launch_us(Contender& contender) {
    const Timer timer = timer_for(contender, 1);
    // The host's clock also sees the first use of a set, and interruptions.
    return lead_in_ > 0 ? std::min({timer(), timer(), timer()}) : timer();
  }

  SampleSource source_for(Contender& contender) {
    if (contender.withdrawn) return [] { return std::nullopt; };
    contender.launches = launches_for(single_launch_us(contender));
    return [this, &contender,
            timer = timer_for(contender, contender.launches)]() -> std::optional<double> {
      announce(contender);
      const double batch_us = timer();
      examine(contender, lead_in_ + contender.launches, "in a timed run, ");
      if (contender.withdrawn) return std::nullopt;
      return per_launch(batch_us, contender.launches);
    };
  }

  SampleSource floor_source() {
    options_.on_stage({});
    const int launches = launches_for(backend_.make_timer(copies_->floor_batch(1), capture_)());
    return [this, launches, timer = backend_.make_timer(copies_->floor_batch(launches), capture_)] {
      return per_launch(timer() * copies_->floor_scale(), launches);
    };
  }

  [[nodiscard]] double arithmetic_floor_us() const {
    if (!test_.op->multiplies_matrices) return 0;
    return per_launch(outcome_.result.flops / backend_.matrix_flops_per_us(test_.problem.dtype), 1);
  }

  void time() {
    std::vector<SampleSource> sources;
    for (Contender& contender : contenders_) sources.push_back(source_for(contender));
    sources.emplace_back([this] { return backend_.arithmetic_us(); });
    sources.push_back(floor_source());
    const auto samples = sample_in_turn(sources);
    options_.on_stage({});
    for (std::size_t i = 0; i < contenders_.size(); ++i) {
      if (samples[i].empty()) continue;
      contenders_[i].measurement.samples_us = samples[i];
      contenders_[i].measurement.time_us = summarize(samples[i]).median;
    }

    Result& result = outcome_.result;
    const double floor_us = std::max(summarize(samples.back()).median, arithmetic_floor_us());
    result.floor_us = floor_us;
    if (const auto& arithmetic = samples[contenders_.size()]; !arithmetic.empty())
      result.arithmetic_us = per_launch(summarize(arithmetic).median, 1);
    result.timing = {backend_.clock_name(capture_), test_.hot_cache ? "hot" : "cold",
                     kernel().launches, std::min(kernel().launches, sets_->count())};
    if (std::string cause = backend_.disturbance(); !cause.empty())
      result.warnings.push_back(std::move(cause));
    if (kernel().measurement.time_us.value_or(floor_us) < kSuspectShareOfFloor * floor_us) {
      result.warnings.emplace_back("the time is well under the floor; is all of the work timed?");
    }
  }

  const Case& test_;
  Backend& backend_;
  const TrialOptions& options_;
  bool capture_;  // only if all can be captured, so that one clock times them all
  DeviceInfo device_ = backend_.device();
  TrialOutcome outcome_{blank_result(test_, device_), {}};
  std::vector<Contender> contenders_;
  std::unique_ptr<Copies> copies_;  // absent if the case is not timed
  std::unique_ptr<BufferSets> sets_;
  std::vector<HostTensor> tensors_;
  int lead_in_ = 0;
  std::mt19937_64 random_{std::random_device()()};
  RecordedReference reference_{test_, options_.on_progress};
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
  for (const auto& [name, value] : test.defines)
    result.defines.push_back(fmt::format("{}={}", name, value));
  result.multiplies_matrices = test.op->multiplies_matrices;
  result.flops = test.op->flops(test.problem);
  const std::vector<TensorType> types = test.op->tensor_types(test.problem);
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (test.leaves_out(test.op->tensors[i])) continue;
    result.bytes += static_cast<double>(types[i].bytes());
  }
  return result;
}

TrialOutcome run_trial(const Case& test, Backend& backend, MemoryPool& pool,
                       const TrialOptions& options) {
  return Trial(test, backend, pool, options).run();
}

}  // namespace opbench
