#pragma once

#include <dlfcn.h>

#include <stdexcept>

namespace opbench {

// A library found at run time. It is never unloaded: GPU libraries leave threads and exit hooks.
class SharedLibrary {
 public:
  explicit SharedLibrary(const char* name) : handle_(loaded(dlopen(name, RTLD_LAZY))) {}

  template <class Function>
  [[nodiscard]] Function* find(const char* symbol) const {
    return reinterpret_cast<Function*>(loaded(dlsym(handle_, symbol)));
  }

 private:
  static void* loaded(void* result) {
    if (result == nullptr) throw std::runtime_error(dlerror());
    return result;
  }

  void* handle_;
};

}  // namespace opbench
