#include "app/system/files.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <random>

#include "app/spec/text.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

namespace fs = std::filesystem;

std::string cannot_write(const fs::path& path) { return "cannot write " + quote(path.string()); }

fs::path resolved(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : real;
}

}  // namespace

bool same_file(const fs::path& a, const fs::path& b) { return resolved(a) == resolved(b); }

std::string file_version(const fs::path& path) {
  std::error_code error;  // a file that has gone gets a version that matches nothing
  return fmt::format(" {}@{}", fs::file_size(path, error),
                     fs::last_write_time(path, error).time_since_epoch().count());
}

bool is_standard_output(const fs::path& path) { return path == "-" || path == "/dev/stdout"; }

bool is_replaceable(const fs::path& path) {
  std::error_code error;
  return !is_standard_output(path) && path != "/dev/stderr" && !fs::is_other(path, error);
}

PendingFile::PendingFile(const fs::path& path)
    : path_(resolved(path)),  // a link keeps pointing at the file
      temporary_(path_.parent_path() / fmt::format(".opbench-{:08x}.tmp", std::random_device()())),
      file_(checked(open(temporary_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666),
                    cannot_write(path))) {}

PendingFile::~PendingFile() { unlink(temporary_.c_str()); }

void PendingFile::commit() {
  checked(fsync(file_.get()), cannot_write(path_));
  if (fs::exists(path_)) fs::permissions(temporary_, fs::status(path_).permissions());
  checked(rename(temporary_.c_str(), path_.c_str()), cannot_write(path_));
}

MappedOutput::MappedOutput(const fs::path& path, std::size_t bytes) : PendingFile(path) {
  // With the space reserved, a full disk is an error here and not a SIGBUS later.
  errno = posix_fallocate(descriptor(), 0, static_cast<off_t>(bytes));
  checked(-errno, cannot_write(path));
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor(), 0);
  checked(start == MAP_FAILED ? -1 : 0, cannot_write(path));
  mapping_ = {static_cast<std::byte*>(start), [bytes](std::byte* data) { munmap(data, bytes); }};
}

std::string read_file(const fs::path& path, std::size_t max_bytes) try {
  const std::string action = "cannot read " + quote(path.string());
  const Descriptor file(checked(open(path.c_str(), O_RDONLY | O_CLOEXEC), action));
  std::error_code unsized;  // a pipe is found to be too long only by reading it
  const std::uintmax_t size = fs::file_size(path, unsized);
  std::string text;
  if (!unsized && size <= max_bytes) text.reserve(size);
  std::string chunk(std::size_t{1} << 16, '\0');
  while (std::max<std::uintmax_t>(text.size(), unsized ? 0 : size) <= max_bytes) {
    const auto count =
        checked(TEMP_FAILURE_RETRY(read(file.get(), chunk.data(), chunk.size())), action);
    if (count == 0) return text;
    text.append(chunk, 0, count);
  }
  fail("{}: it is over the limit of {} MiB", action, max_bytes >> 20);
} catch (const std::system_error& error) {
  throw UsageError(error.what());
}

void write_all(int descriptor, std::string_view bytes, const fs::path& name) {
  const std::string action = cannot_write(name);
  while (!bytes.empty()) {
    bytes.remove_prefix(
        checked(TEMP_FAILURE_RETRY(write(descriptor, bytes.data(), bytes.size())), action));
  }
}

void write_file(const fs::path& path, std::string_view contents) {
  if (is_standard_output(path)) return write_all(STDOUT_FILENO, contents, path);
  if (!is_replaceable(path)) {
    const Descriptor file(
        checked(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC), cannot_write(path)));
    return write_all(file.get(), contents, path);
  }
  PendingFile file(path);
  write_all(file.descriptor(), contents, path);
  file.commit();
}

void check_writable(const fs::path& path) {
  if (!is_replaceable(path)) return;
  try {
    if (!path.has_filename() || fs::is_directory(path)) {
      fail("{}: it names a folder", cannot_write(path));
    }
    const PendingFile trial(path);
  } catch (const std::system_error& error) {
    throw UsageError(error.what());
  }
}

}  // namespace opbench
