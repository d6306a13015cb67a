#pragma once

#include <string_view>

namespace opbench {

inline constexpr const char* kWorkerCommand = "--worker";

// The worker process. It opens the backend and says {"device"}, then answers each {"settings"}
// with any number of {"stage"} and one {"result"}. In place of either answer it may say
// {"failure"}.
[[noreturn]] void worker_main(std::string_view backend_name);

}  // namespace opbench
