#pragma once

#include <chrono>
#include <optional>
#include <stdexcept>

#include "app/result/json.hpp"
#include "app/system/descriptor.hpp"

namespace opbench {

// Where a worker finds its end of the channel.
inline constexpr int kWorkerDescriptor = 3;

using Deadline = std::optional<std::chrono::steady_clock::time_point>;

struct DeadlinePassed : std::runtime_error {
  DeadlinePassed() : std::runtime_error("timed out") {}
};

// Messages over a socket, as CBOR: unlike JSON text, it carries paths that are not UTF-8.
class Channel {
 public:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  // If the other end has gone, the next receive says so.
  void send(const Json& message) const;
  // Null once the other end has gone.
  [[nodiscard]] Json receive(Deadline deadline = {}) const;

 private:
  bool read_exactly(void* data, std::size_t bytes, Deadline deadline) const;

  Descriptor socket_;
};

}  // namespace opbench
