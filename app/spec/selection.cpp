#include "app/spec/selection.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <unordered_map>

#include "app/data/mix.hpp"
#include "app/spec/text.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

std::uint64_t digest(std::string_view text, std::uint64_t seed = 0) {
  for (const char c : text) seed = mix(seed, static_cast<unsigned char>(c));
  return mix(seed, text.size());
}

std::string folder_name(const std::string& id) {
  constexpr std::size_t kLongest = 200;
  std::string name = id.substr(0, kLongest);
  bool lossy = id.size() > kLongest;
  for (char& c : name) {
    if (std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '=' || c == '.')
      continue;
    lossy = lossy || c != '/';
    c = '-';
  }
  return lossy ? fmt::format("{}-{:08x}", name, digest(id) >> 32) : name;
}

std::optional<std::int64_t> variable(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr ? std::nullopt : std::optional(parse_integer(name, text));
}

std::optional<Shard> task_from_environment() {
  // MPI first: inside a Slurm job, mpirun's ranks are not Slurm's.
  for (const auto& [rank, size] :
       {std::pair("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
        std::pair("PMI_RANK", "PMI_SIZE"), std::pair("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
        std::pair("SLURM_PROCID", "SLURM_NTASKS")}) {
    const auto index = variable(rank);
    const auto count = variable(size);
    if (index && count) return Shard{*index, *count};
  }
  return std::nullopt;
}

Shard shard_from_environment() {
  const auto task = task_from_environment();
  const auto job = variable("SLURM_ARRAY_TASK_ID");
  const auto jobs = variable("SLURM_ARRAY_TASK_COUNT");
  if (!job || !jobs) {
    if (task) return *task;
    fail("--shard auto found no rank: run it under srun, mpirun or a Slurm job array");
  }
  const Shard within = task.value_or(Shard{});
  const std::int64_t position =
      (*job - variable("SLURM_ARRAY_TASK_MIN").value_or(0)) /
      std::max<std::int64_t>(1, variable("SLURM_ARRAY_TASK_STEP").value_or(1));
  return {position * within.count + within.index, *jobs * within.count};
}

}  // namespace

void remove_repeats(std::vector<Case>& cases) {
  std::unordered_map<std::string, std::string> commands;
  std::erase_if(cases, [&](const Case& test) {
    const std::string command = command_line(test);
    const auto [known, is_new] = commands.try_emplace(case_id(test), command);
    if (known->second != command) {
      fail("two cases have the id {}; give each a \"name\". They are `{}` and `{}`",
           quote(known->first), known->second, command);
    }
    return !is_new;
  });
}

void separate_save_folders(std::vector<Case>& cases) {
  namespace fs = std::filesystem;
  const auto folder_of = [](const Case& test) {
    return (fs::absolute(test.save_folder) / "").lexically_normal().string();
  };
  std::unordered_map<std::string, int> users;
  for (const Case& test : cases) {
    if (!test.save_folder.empty()) ++users[folder_of(test)];
  }
  for (Case& test : cases) {
    if (test.save_folder.empty() || users[folder_of(test)] == 1) continue;
    test.save_folder = fs::path(test.save_folder) / folder_name(case_id(test));
  }
}

bool passes_filters(const std::vector<std::string>& filters, const std::string& id) {
  return filters.empty() || std::ranges::any_of(filters, [&](const std::string& filter) {
           return id.find(filter) != std::string::npos ||
                  fnmatch(("*" + filter + "*").c_str(), id.c_str(), FNM_CASEFOLD) == 0;
         });
}

Shard parse_shard(std::string_view text) {
  Shard shard;
  if (canonical_name(text) == "auto") {
    shard = shard_from_environment();
  } else {
    const auto parts = split(text, '/');
    if (parts.size() != 2) fail("--shard must be I/N or auto, not {}", quote(text));
    shard = {parse_integer("a shard's number", parts[0]),
             parse_integer("the shard count", parts[1])};
  }
  if (shard.count < 1 || shard.index < 0 || shard.index > shard.count) {
    fail("there is no shard {} of {}", shard.index, shard.count);
  }
  return shard;
}

std::vector<std::string> keep_shard(std::vector<Case>& cases, Shard& shard) {
  std::vector<std::string> others;
  std::uint64_t whole = 0;
  std::int64_t position = 0;
  shard.total_cases = std::ssize(cases);
  std::erase_if(cases, [&](const Case& test) {
    const std::string id = case_id(test);
    whole = digest(id, whole);
    if (position++ % shard.count == shard.slot()) return false;
    others.push_back(id);
    return true;
  });
  shard.sweep = fmt::format("{:016x}", whole);
  return others;
}

}  // namespace opbench
