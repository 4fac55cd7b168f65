#include "pjrt/profiler.h"

#include <xla/pjrt/c/pjrt_c_api_profiler_extension.h>

#include "runtime/profile/trace.h"
#include "runtime/profile/xspace.h"
#include "support/log.h"

struct PLUGIN_Profiler {
  std::shared_ptr<kermes::runtime::Trace> trace;
  std::string xspace;
};

namespace kermes::pjrt {
namespace {

// XLA leaves struct_size unset in these calls, so it is not checked. A failure must not cost the
// caller the rest of its profile, so it is only logged.
template <typename Args, typename Body>
void define(PLUGIN_Profiler_Error* (*&entry)(Args*), Body) {
  entry = [](Args* args) noexcept -> PLUGIN_Profiler_Error* {
    try {
      Body{}(*args);
    } catch (const std::exception& error) {
      log(LogLevel::Warning, "the profile lacks Kermes's devices: ", error.what());
    }
    return nullptr;
  };
}

void stop(PLUGIN_Profiler& profiler) {
  if (auto trace = std::exchange(profiler.trace, nullptr))
    profiler.xspace = runtime::xspace(trace->stop());
}

PLUGIN_Profiler_Api make_api() {
  PLUGIN_Profiler_Api api{.struct_size = offsetof(PLUGIN_Profiler_Api, consume),
                          .error_destroy = [](auto*) {},
                          .error_message = [](auto* args) { args->message_size = 0; }};
  define(api.error_get_code, [](auto& args) { args.code = PJRT_Error_Code_OK; });
  define(api.create, [](auto& args) { args.profiler = new PLUGIN_Profiler; });
  define(api.destroy, [](auto& args) {
    std::unique_ptr<PLUGIN_Profiler> profiler(args.profiler);
    if (profiler && profiler->trace) profiler->trace->stop();
  });
  define(api.start, [](auto& args) { args.profiler->trace = runtime::Trace::start(); });
  define(api.stop, [](auto& args) { stop(*args.profiler); });
  // The header describes a call for the size and one to fill the caller's buffer. XLA makes one,
  // and reads the plugin's.
  define(api.collect_data, [](auto& args) {
    std::string& xspace = args.profiler->xspace;
    args.buffer = reinterpret_cast<uint8_t*>(xspace.data());
    args.buffer_size_in_bytes = xspace.size();
  });
  return api;
}

}  // namespace

PJRT_Extension_Base* profiler_extension() {
  static PLUGIN_Profiler_Api api = make_api();
  static PJRT_Profiler_Extension extension{
      .base = {PJRT_Profiler_Extension_STRUCT_SIZE, PJRT_Extension_Type_Profiler, nullptr},
      .profiler_api = &api};
  return &extension.base;
}

}  // namespace kermes::pjrt
