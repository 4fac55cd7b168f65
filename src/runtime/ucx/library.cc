#include "runtime/ucx/library.h"

#include <dlfcn.h>

#include <array>
#include <cstdarg>
#include <cstdio>
#include <filesystem>

extern "C" {
#include <ucs/debug/log_def.h>
}

#include "support/error.h"
#include "support/log.h"

namespace kermes::runtime::ucx {
namespace {

constexpr const char* kBesidePlugin = "ucx/lib/libucp-kermes.so.0";

// UCX would write to standard output. Its failures reach the user as Kermes's own errors.
ucs_log_func_rc_t forward_log(const char* /*file*/, unsigned /*line*/, const char* /*function*/,
                              ucs_log_level_t level, const ucs_log_component_config_t* /*part*/,
                              const char* format, va_list arguments) {
  std::array<char, 1024> line{};
  std::vsnprintf(line.data(), line.size(), format, arguments);
  log(level == UCS_LOG_LEVEL_FATAL ? LogLevel::Warning : LogLevel::Info, "UCX: ", line.data());
  return UCS_LOG_FUNC_RC_STOP;
}

Library load() {
  Dl_info plugin{};
  KERMES_CHECK(dladdr(kBesidePlugin, &plugin) != 0);
  auto path = std::filesystem::path(plugin.dli_fname).replace_filename(kBesidePlugin);
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  auto require = [](void* found) {
    if (found) return found;
    fail(ErrorCode::FailedPrecondition, "network: several processes need the folder ucx that ",
         "comes beside libkermes.so. Put it back, or install Kermes again: ", dlerror());
  };
  require(handle);

  Library ucx;
#define KERMES_FIND(name) reinterpret_cast<decltype(&::name)>(require(dlsym(handle, #name)))
#define KERMES_RESOLVE(name) ucx.name = KERMES_FIND(name);
  KERMES_UCX_FUNCTIONS(KERMES_RESOLVE)
  KERMES_FIND(ucs_log_push_handler)(forward_log);
#undef KERMES_RESOLVE
#undef KERMES_FIND
  return ucx;
}

}  // namespace

const Library& library() {
  static const Library loaded = load();
  return loaded;
}

}  // namespace kermes::runtime::ucx
