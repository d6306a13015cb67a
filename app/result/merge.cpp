#include "app/result/merge.hpp"

#include <unordered_map>

#include "app/result/json.hpp"
#include "app/spec/text.hpp"
#include "kernels/arithmetic.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

struct Part {
  std::string path;
  Run run;
};

std::vector<Result> interleave(std::vector<Part>& parts, const Shard& first) {
  std::map<std::int64_t, Part*> by_slot;
  for (Part& part : parts) {
    const auto& shard = part.run.shard;
    if (!shard || shard->sweep != first.sweep || shard->count != first.count ||
        shard->total_cases != first.total_cases) {
      fail("{} is not a shard of the same sweep as the others", part.path);
    }
    const std::int64_t due = ceil_div(shard->total_cases - shard->slot(), shard->count);
    if (std::ssize(part.run.cases) != due) {
      fail("{} has {} of its shard's {} cases", part.path, part.run.cases.size(), due);
    }
    const auto [holder, is_new] = by_slot.try_emplace(shard->slot(), &part);
    if (!is_new) fail("{} and {} are the same shard", holder->second->path, part.path);
  }
  for (std::int64_t slot = 0; slot < first.count; ++slot) {
    if (by_slot.contains(slot)) continue;
    fail("shard {}{} of {} is missing", slot, slot == 0 ? fmt::format(" (or {})", first.count) : "",
         first.count);
  }
  std::vector<Result> cases;
  cases.reserve(first.total_cases);
  for (std::int64_t position = 0; position < first.total_cases; ++position) {
    cases.push_back(std::move(by_slot[position % first.count]->run.cases[position / first.count]));
  }
  return cases;
}

}  // namespace

Run merge_files(const std::vector<std::string>& paths) {
  Run merged;
  std::vector<Part> parts;
  std::optional<Shard> shard;
  std::unordered_map<std::string, const std::string*> sources;
  for (const std::string& path : paths) {
    const Run& run = parts.emplace_back(Part{path, read_run(path)}).run;
    merged.environment.include(run.environment);
    if (!shard) shard = run.shard;
    for (const Result& result : run.cases) {
      const auto [source, is_new] = sources.try_emplace(result.id, &path);
      if (!is_new) fail("{} and {} both have the case {}", *source->second, path, quote(result.id));
    }
  }
  if (shard) {
    merged.cases = interleave(parts, *shard);
    return merged;
  }
  for (Part& part : parts) std::ranges::move(part.run.cases, std::back_inserter(merged.cases));
  return merged;
}

}  // namespace opbench
