#include "app/result/journal.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "app/result/json.hpp"
#include "app/spec/text.hpp"
#include "app/system/files.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

namespace fs = std::filesystem;

std::string key_of(const Case& test, const std::string& device) {
  static const std::string build = file_version("/proc/self/exe");
  std::string key = command_line(test) + " on " + device + build;
  for (const std::string& path : test.files_read()) key += file_version(path);
  return valid_utf8(key);
}

}  // namespace

Journal::Journal(fs::path path, bool resume) : path_(std::move(path)) {
  open_locked();
  if (fs::is_empty(path_)) return;
  if (resume) {
    read_entries();
    write_all(file_.get(), "\n", path_);  // the last line may have been cut short
    return;
  }
  set_aside_ = fs::path(path_) += ".old";
  fs::rename(path_, *set_aside_);
  open_locked();
}

void Journal::open_locked() {
  file_ = Descriptor(checked(open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666),
                             "cannot write " + quote(path_.string())));
  if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    fail("another run is writing {}; give each run its own output file", quote(path_.string()));
  }
}

void Journal::read_entries() {
  std::ifstream file(path_);
  for (std::string line; std::getline(file, line);) {
    try {
      const Json entry = Json::parse(line);
      entries_[entry.at("key")] = {entry.at("result"), entry.at("environment")};
    } catch (const std::exception&) {
      continue;  // a damaged line's case runs again
    }
  }
}

const CaseOutcome* Journal::find(const Case& test, const std::string& device) const {
  const auto found = entries_.find(key_of(test, device));
  return found == entries_.end() ? nullptr : &found->second;
}

void Journal::record(const Case& test, const CaseOutcome& outcome) const {
  if (!outcome.result.all_ran()) return;
  const Json entry = {{"key", key_of(test, outcome.result.device)},
                      {"environment", outcome.environment},
                      {"result", outcome.result}};
  write_all(file_.get(), json_line(entry) + "\n", path_);
}

void Journal::remove() const { fs::remove(path_); }

}  // namespace opbench
