#include "app/system/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "app/spec/text.hpp"
#include "reference/usage_error.hpp"

#ifndef OPBENCH_CUDA_TOOLS
#define OPBENCH_CUDA_TOOLS ""
#endif

namespace opbench {
namespace {

// Each pair is a descriptor of ours and its number in the child.
pid_t spawn(const std::string& program, std::vector<std::string> arguments,
            std::initializer_list<std::pair<int, int>> descriptors) {
  std::vector<char*> pointers;
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const auto& [ours, theirs] : descriptors)
    posix_spawn_file_actions_adddup2(&actions, ours, theirs);
  pid_t id = 0;
  const int error = posix_spawn(&id, program.c_str(), &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    throw std::system_error(error, std::generic_category(), "cannot start " + arguments.front());
  return id;
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string find_in(const std::string& name, const std::string& folders) {
  for (const std::string& folder : split(folders, ':')) {
    std::string path = std::filesystem::path(folder) / name;
    if (!folder.empty() && access(path.c_str(), X_OK) == 0 && !std::filesystem::is_directory(path))
      return path;
  }
  fail<std::runtime_error>("cannot find the program {}", quote(name));
}

}  // namespace

ProgramEnd run_to_end(std::vector<std::string> command) {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
  const Descriptor reading(ends[0]);
  const std::string program = command.front();
  Descriptor writing(ends[1]);
  const pid_t id =
      spawn(program, std::move(command), {{ends[1], STDOUT_FILENO}, {ends[1], STDERR_FILENO}});
  writing = {};
  ProgramEnd finished;
  std::array<char, 4096> chunk{};
  for (ssize_t count = 0;
       (count = TEMP_FAILURE_RETRY(read(reading.get(), chunk.data(), chunk.size()))) > 0;) {
    finished.output.append(chunk.data(), count);
  }
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(id, &status, 0));
  finished.code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  return finished;
}

std::string find_program(const std::string& name) {
  return find_in(name, name.find('/') == std::string::npos ? variable("PATH") : ".");
}

std::string find_cuda_tool(const std::string& name) {
  const std::string home = variable("CUDA_HOME");
  return find_in(name, fmt::format("{}:{}:{}:/usr/local/cuda/bin", variable("PATH"),
                                   home.empty() ? "" : home + "/bin", OPBENCH_CUDA_TOOLS));
}

Silence::Silence() : output_(dup(STDOUT_FILENO)), error_(dup(STDERR_FILENO)) {
  std::fflush(nullptr);
  const Descriptor nothing(open("/dev/null", O_WRONLY | O_CLOEXEC));
  dup2(nothing.get(), STDOUT_FILENO);
  dup2(nothing.get(), STDERR_FILENO);
}

Silence::~Silence() {
  std::fflush(nullptr);
  dup2(output_.get(), STDOUT_FILENO);
  dup2(error_.get(), STDERR_FILENO);
}

ChildProcess::ChildProcess(std::vector<std::string> arguments, int descriptor,
                           int child_descriptor) {
  arguments.insert(arguments.begin(), "opbench");
  // This name stays good even if the program is rebuilt during a sweep.
  id_ = spawn("/proc/self/exe", std::move(arguments),
              {{descriptor, child_descriptor}, {STDERR_FILENO, STDOUT_FILENO}});
}

ChildProcess::~ChildProcess() {
  if (id_ != 0) wait_for_end();
}

std::string ChildProcess::wait_for_end() {
  kill(id_, SIGKILL);  // too late to change the status of one that is already ending
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(id_, &status, 0));
  id_ = 0;
  if (WIFEXITED(status)) return fmt::format("exited with code {}", WEXITSTATUS(status));
  if (WTERMSIG(status) == SIGKILL) return "was killed, perhaps for lack of memory";
  return fmt::format("crashed ({})", strsignal(WTERMSIG(status)));
}

}  // namespace opbench
