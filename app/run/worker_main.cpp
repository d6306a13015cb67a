#include "app/run/worker_main.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <omp.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "app/run/channel.hpp"
#include "app/run/trial.hpp"
#include "app/spec/keys.hpp"
#include "reference/usage_error.hpp"

namespace opbench {
namespace {

bool still_works(Backend& backend) {
  try {
    backend.synchronize();
    return true;
  } catch (const std::runtime_error&) {
    return false;
  }
}

void serve(const Channel& channel, Backend& backend) {
  MemoryPool pool(backend);
  const int threads = omp_get_max_threads();
  for (Json request = channel.receive(); !request.is_null(); request = channel.receive()) {
    omp_set_num_threads(std::max(1, threads / request["workers"].get<int>()));
    try {
      const TrialOptions options{
          request["capture"],
          [&](const Stage& stage) {
            channel.send({{"stage", stage.baseline}, {"activity", stage.activity}});
          },
          [&](double share) { channel.send({{"progress", share}}); }};
      const TrialOutcome outcome =
          run_trial(make_case(request["settings"].get<Settings>()), backend, pool, options);
      std::fflush(nullptr);
      channel.send({{"result", outcome.result},
                    {"libraries", outcome.libraries},
                    {"reusable", !outcome.tainted}});
    } catch (const std::exception& error) {
      std::fflush(nullptr);
      channel.send({{"failure", error.what()},
                    {"bad_input", dynamic_cast<const UsageError*>(&error) != nullptr},
                    {"reusable", dynamic_cast<const NotCapturable*>(&error) == nullptr &&
                                     still_works(backend)}});
    }
  }
}

}  // namespace

void worker_main(std::string_view backend_name) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // a hung kernel must not outlive a killed parent
  std::signal(SIGINT, SIG_IGN);      // Ctrl-C is for the parent, whose exit ends this process
  fcntl(kWorkerDescriptor, F_SETFD, FD_CLOEXEC);
  // The reference and PyTorch allocate and free constantly, and must not pay for fresh pages each
  // time. Without this call, glibc would raise the second limit to the same 32 MiB by itself.
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  mallopt(M_MMAP_THRESHOLD, 32 << 20);

  const Channel channel{Descriptor(kWorkerDescriptor)};
  try {
    const auto backend = open_backend(parse_backend(backend_name));
    const DeviceInfo device = backend->device();
    channel.send({{"device", device.backend.text()},
                  {"model", device.model},
                  {"driver", device.driver},
                  {"libraries", device.libraries},
                  {"default_baseline", device.default_baseline},
                  {"siblings", device.siblings}});
    serve(channel, *backend);
  } catch (const std::exception& error) {
    channel.send({{"failure", error.what()}});
  }
  std::_Exit(0);  // the system frees the device sooner than the libraries' exit hooks do
}

}  // namespace opbench
