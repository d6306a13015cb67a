#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace opbench {

// Another copy of this program, killed when this object goes.
class ChildProcess {
 public:
  // The child has `descriptor` as number `child_descriptor`. Its standard output joins standard
  // error, so that a kernel's prints cannot spoil a report.
  ChildProcess(std::vector<std::string> arguments, int descriptor, int child_descriptor);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  // Waits for a child that is ending, and says how it ended.
  std::string wait_for_end();

 private:
  pid_t id_ = 0;
};

}  // namespace opbench
