#include "app/run/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <cstring>
#include <nlohmann/json.hpp>

namespace opbench {

void Channel::send(const Json& message) const {
  std::vector<std::uint8_t> frame(sizeof(std::uint32_t));
  Json::to_cbor(message, frame);
  const std::uint32_t length = frame.size() - sizeof(length);
  std::memcpy(frame.data(), &length, sizeof(length));
  for (std::size_t sent = 0; sent < frame.size();) {
    const auto count = TEMP_FAILURE_RETRY(
        ::send(socket_.get(), frame.data() + sent, frame.size() - sent, MSG_NOSIGNAL));
    if (count < 0) return;
    sent += count;
  }
}

bool Channel::read_exactly(void* data, std::size_t bytes, Deadline deadline) const {
  for (std::size_t done = 0; done < bytes;) {
    int wait_ms = -1;
    if (deadline) {
      const auto left = *deadline - std::chrono::steady_clock::now();
      wait_ms = static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(left).count());
      if (wait_ms <= 0) throw DeadlinePassed();
    }
    pollfd readable{socket_.get(), POLLIN, 0};
    if (poll(&readable, 1, wait_ms) <= 0) continue;
    const auto count =
        TEMP_FAILURE_RETRY(read(socket_.get(), static_cast<char*>(data) + done, bytes - done));
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

Json Channel::receive(Deadline deadline) const {
  std::uint32_t length = 0;
  if (!read_exactly(&length, sizeof(length), deadline)) return {};
  std::vector<std::uint8_t> body(length);
  if (!read_exactly(body.data(), body.size(), deadline)) return {};
  return Json::from_cbor(body);
}

}  // namespace opbench
