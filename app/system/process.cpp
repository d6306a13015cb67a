#include "app/system/process.hpp"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "app/system/descriptor.hpp"

namespace opbench {

ChildProcess::ChildProcess(std::vector<std::string> arguments, int descriptor,
                           int child_descriptor) {
  arguments.insert(arguments.begin(), "opbench");
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, descriptor, child_descriptor);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  // This name stays good even if the program is rebuilt during a sweep.
  const int error =
      posix_spawn(&id_, "/proc/self/exe", &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start a worker");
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
