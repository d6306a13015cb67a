#include "app/system/host.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <limits>
#include <map>
#include <optional>
#include <thread>

#include "app/spec/text.hpp"

namespace opbench {
namespace {

namespace fs = std::filesystem;

// The rest of the first line that starts with `label`.
std::string line_after(const fs::path& path, std::string_view label = {}) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(label)) return line.substr(label.size());
  }
  return {};
}

std::optional<std::size_t> number_after(const fs::path& path, std::string_view label = {}) {
  const std::string text(trim(line_after(path, label)));
  if (text.find_first_of("0123456789") != 0) return std::nullopt;
  return std::stoull(text);
}

}  // namespace

std::size_t available_host_bytes() {
  const auto kib = number_after("/proc/meminfo", "MemAvailable:");
  std::size_t available = kib ? *kib * 1024 : std::numeric_limits<std::size_t>::max();
  // Any control group above this process may set the limit. Page cache is given up on demand.
  const fs::path root = "/sys/fs/cgroup";
  for (fs::path group = line_after("/proc/self/cgroup", "0::/");; group = group.parent_path()) {
    if (const auto limit = number_after(root / group / "memory.max")) {
      const std::size_t used = number_after(root / group / "memory.stat", "anon ").value_or(0);
      available = std::min(available, *limit - std::min(used, *limit));
    }
    if (!group.has_relative_path()) return available;
  }
}

std::string processor_name() {
  const std::string line = line_after("/proc/cpuinfo", "model name");
  return line.empty() ? "unnamed processor" : std::string(trim(line.substr(line.find(':') + 1)));
}

bool cores_are_oversubscribed() {
  double average = 0;
  unsigned runnable = 0;
  std::ifstream("/proc/loadavg") >> average >> average >> average >> runnable;
  return runnable > std::thread::hardware_concurrency();
}

std::size_t processor_cache_bytes() {
  std::map<std::string, std::size_t> by_sharers;
  for (int cpu = 0;; ++cpu) {
    const fs::path caches = fmt::format("/sys/devices/system/cpu/cpu{}/cache", cpu);
    if (!fs::exists(caches)) break;
    for (const char* level : {"index3", "index2"}) {
      if (const auto kib = number_after(caches / level / "size")) {
        by_sharers[line_after(caches / level / "shared_cpu_list")] = *kib * 1024;
        break;
      }
    }
  }
  constexpr std::size_t kWhenUnreported = std::size_t{32} << 20;
  std::size_t total = 0;
  for (const auto& [sharers, bytes] : by_sharers) total += bytes;
  return total > 0 ? total : kWhenUnreported;
}

std::string bytes_text(double bytes) {
  constexpr std::array kUnits{"B", "kB", "MB", "GB", "TB", "PB"};
  std::size_t unit = 0;
  for (; bytes >= 999.5 && unit + 1 < kUnits.size(); ++unit) bytes /= 1000;
  return fmt::format("{:.3g} {}", bytes, kUnits.at(unit));
}

}  // namespace opbench
