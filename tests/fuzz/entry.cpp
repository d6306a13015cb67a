#include <cstdlib>

#include "tests/fuzz/readers.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const char* reader = std::getenv("OPBENCH_READER");
  opbench::test::read_as(reader == nullptr ? "spec" : reader, {data, size});
  return 0;
}
