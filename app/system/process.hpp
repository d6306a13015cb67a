#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "app/system/descriptor.hpp"

namespace opbench {

struct ProgramEnd {
  int code = 0;
  std::string output;  // standard output and error together
};

// `command` starts with a path, as from find_program.
ProgramEnd run_to_end(std::vector<std::string> command);

// By PATH, unless the name has a slash. Throws if there is none.
std::string find_program(const std::string& name);
// Also looks in the toolkit's usual places.
std::string find_cuda_tool(const std::string& name);

// While one exists, what this process prints is discarded.
class Silence {
 public:
  Silence();
  Silence(const Silence&) = delete;
  Silence& operator=(const Silence&) = delete;
  ~Silence();

 private:
  Descriptor output_;
  Descriptor error_;
};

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
