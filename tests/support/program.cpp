#include "tests/support/program.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <fstream>
#include <iterator>
#include <sstream>

#include "app/system/descriptor.hpp"

namespace opbench::test {
namespace {

namespace fs = std::filesystem;

std::vector<char*> pointers_to(Words& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Scratch::Scratch() {
  std::string name = fs::temp_directory_path() / "opbench-test-XXXXXX";
  checked(mkdtemp(name.data()) == nullptr ? -1 : 0, "mkdtemp");
  folder_ = name;
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

std::string Scratch::write(const std::string& name, const std::string& contents) const {
  fs::create_directories((folder_ / name).parent_path());
  std::ofstream(path(name), std::ios::binary) << contents;
  return path(name);
}

std::string read_text(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

Words words(const std::string& line, const Words& more) {
  std::istringstream stream(line);
  Words all(std::istream_iterator<std::string>{stream}, {});
  all.insert(all.end(), more.begin(), more.end());
  return all;
}

Program::Program(const std::string& name, Words arguments, Words environment) {
  arguments.insert(arguments.begin(), fs::read_symlink("/proc/self/exe").parent_path() / name);
  environment.push_back("XDG_CACHE_HOME=" + fs::path(arguments[0]).parent_path().string() +
                        "/test-cache");
  for (char** entry = environ; *entry != nullptr; ++entry) environment.emplace_back(*entry);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const auto& [number, stream] : {std::pair(1, "out"), std::pair(2, "err")}) {
    posix_spawn_file_actions_addopen(&actions, number, streams_.path(stream).c_str(),
                                     O_WRONLY | O_CREAT, 0600);
  }
  errno = posix_spawn(&id_, arguments[0].c_str(), &actions, nullptr, pointers_to(arguments).data(),
                      pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  checked(id_ == 0 ? -1 : 0, "starting " + name);
}

std::string Program::output_so_far() const {
  return read_text(streams_.path("out")) + read_text(streams_.path("err"));
}

Finished Program::wait() {
  int status = 0;
  checked(waitpid(id_, &status, 0), "waitpid");
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status),
          read_text(streams_.path("out")), read_text(streams_.path("err"))};
}

Finished opbench(const std::string& line, const Words& more) {
  return Program("opbench", words(line, more)).wait();
}

Finished planted(const std::string& line, const Words& more) {
  return Program("opbench_planted", words(line, more)).wait();
}

}  // namespace opbench::test
