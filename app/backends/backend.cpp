#include "app/backends/backend.hpp"

#include <algorithm>
#include <limits>

#include "app/spec/text.hpp"
#include "kernels/registry.hpp"
#include "reference/usage_error.hpp"

namespace opbench {

std::unique_ptr<Backend> open_backend(const BackendName& name) {
  const auto& providers = registered<BackendProvider>();
  if (name.kind == "auto") {
    for (const BackendProvider& provider : providers) {
      try {
        if (provider.accelerator) return provider.open(0);
      } catch (const NoDevice&) {
        continue;
      }
    }
    return open_backend({"cpu", {}});
  }
  const auto provider = std::ranges::find(providers, name.kind, &BackendProvider::kind);
  if (provider == providers.end()) {
    fail<NoDevice>("this build of opbench has no {} backend{}", name.kind,
                   name.kind == "mlu"
                       ? "; that needs the Neuware SDK and -DUSE_BANG=ON, and mlu-sim does not"
                       : "");
  }
  const std::int64_t index = name.device.empty() ? 0 : parse_integer("device", name.device);
  return provider->open(
      static_cast<int>(std::min<std::int64_t>(index, std::numeric_limits<int>::max())));
}

}  // namespace opbench
