#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "kernels/problem.hpp"
#include "kernels/registry.hpp"

namespace opbench {

// Device memory for one call.
struct Buffers {
  std::span<void* const> tensors;  // in the operator's order; null where one is left out
  void* workspace = nullptr;       // aligned to 256 bytes, with arbitrary contents
  void* stream = nullptr;
};

// Anything that computes one problem: our kernel, a vendor's library or a user's code.
class Implementation {
 public:
  virtual ~Implementation() = default;

  [[nodiscard]] virtual std::size_t workspace_bytes() const { return 0; }

  struct Library {
    std::string name;
    std::string version;
  };
  // The library behind this implementation, if there is one.
  [[nodiscard]] virtual Library library() const { return {}; }

  // False if it is known to launch elsewhere than on Buffers::stream.
  [[nodiscard]] virtual bool uses_given_stream() const { return true; }
  // The first output is always checked; the others only if this says so.
  [[nodiscard]] virtual bool computes(const std::string& /*output*/) const { return true; }

  // Queues one call and throws if it cannot.
  virtual void launch(const Buffers& buffers) = 0;
  // Follows one or more launches, outside the timed part. Code that makes its own outputs queues
  // their copying into the buffers here.
  virtual void finish() {}
};

struct Provider {
  std::string name;     // "builtin", "cudnn"
  std::string backend;  // "cuda", "cpu"
  std::vector<std::string> operators;
  // Throws if the problem is beyond this provider, or its library is missing.
  std::function<std::unique_ptr<Implementation>(const Problem&)> make;
  std::vector<Dtype> default_for;  // if not all the dtypes, as a baseline that nobody asked for
};

// Whether no provider of that name is meant for the problem. A build without cuDNN should say so.
inline bool lacks_problem(const std::string& name, const Problem& problem) {
  for (const Provider& provider : registered<Provider>()) {
    if (provider.name != name) continue;
    if (std::ranges::count(provider.operators, problem.op) > 0 &&
        (provider.default_for.empty() ||
         std::ranges::count(provider.default_for, problem.dtype) > 0))
      return false;
  }
  return name != "cudnn" || std::ranges::count(registered<Provider>(), name, &Provider::name) > 0;
}

// Throws if nothing of that name computes the problem on that kind of backend.
inline std::unique_ptr<Implementation> implement(const std::string& name,
                                                 const std::string& backend,
                                                 const Problem& problem) {
  for (const Provider& provider : registered<Provider>()) {
    if (provider.name == name && provider.backend == backend &&
        std::ranges::count(provider.operators, problem.op) > 0) {
      return provider.make(problem);
    }
  }
  throw std::runtime_error("this build has no " + name + " for " + problem.op + " on " + backend);
}

template <class T>
std::unique_ptr<Implementation> make_implementation(const Problem& problem) {
  return std::make_unique<T>(problem);
}

}  // namespace opbench
