#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

#include "app/system/descriptor.hpp"
#include "reference/tensor.hpp"

namespace opbench {

// True also for two spellings of a file that does not exist yet.
bool same_file(const std::filesystem::path& a, const std::filesystem::path& b);

bool is_standard_output(const std::filesystem::path& path);

// Changes whenever the file does.
std::string file_version(const std::filesystem::path& path);

// False for "-", a pipe or a device, which are written in place.
bool is_replaceable(const std::filesystem::path& path);

// A file that takes its name only when it is complete. Until then an older one is untouched.
class PendingFile {
 public:
  explicit PendingFile(const std::filesystem::path& path);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  [[nodiscard]] int descriptor() const { return file_.get(); }
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path temporary_;
  Descriptor file_;
};

// A pending file of known size, written as memory.
class MappedOutput : public PendingFile {
 public:
  MappedOutput(const std::filesystem::path& path, std::size_t bytes);

  [[nodiscard]] std::byte* data() const { return mapping_.get(); }

 private:
  Memory mapping_;
};

// Throws UsageError if it cannot be read or is over the limit.
std::string read_file(const std::filesystem::path& path, std::size_t max_bytes);

void write_all(int descriptor, std::string_view bytes, const std::filesystem::path& name);

// All or nothing; "-" is standard output.
void write_file(const std::filesystem::path& path, std::string_view contents);

// Throws UsageError now if write_file would fail later.
void check_writable(const std::filesystem::path& path);

}  // namespace opbench
