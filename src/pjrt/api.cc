#include "pjrt/api.h"

#include <span>

#include "compiler/machine_code.h"
#include "import/import.h"
#include "pjrt/cross_host.h"
#include "pjrt/layout.h"
#include "pjrt/padded_api.h"
#include "pjrt/profiler.h"

namespace kermes::pjrt {
namespace {

using Version = std::array<int64_t, 3>;
constexpr Version kOldestStablehlo = {1, 0, 0};

constexpr PJRT_NamedValue attribute(std::string_view name, const Version& version) {
  return {.struct_size = PJRT_NamedValue_STRUCT_SIZE,
          .name = name.data(),
          .name_size = name.size(),
          .type = PJRT_NamedValue_kInt64List,
          .int64_array_value = version.data(),
          .value_size = version.size()};
}

constexpr PJRT_NamedValue attribute(std::string_view name, bool value) {
  return {.struct_size = PJRT_NamedValue_STRUCT_SIZE,
          .name = name.data(),
          .name_size = name.size(),
          .type = PJRT_NamedValue_kBool,
          .bool_value = value,
          .value_size = 1};
}

constexpr PJRT_NamedValue kAttributes[] = {
    attribute("stablehlo_current_version", import::kStablehloVersion),
    attribute("stablehlo_minimum_version", kOldestStablehlo),
    attribute("supports_cross_host_transfers", true),
};

PJRT_Api make_api() {
  PJRT_Api api{.struct_size = PJRT_Api_STRUCT_SIZE,
               .extension_start = cross_host_extension(layouts_extension(profiler_extension())),
               .pjrt_api_version = {.struct_size = PJRT_Api_Version_STRUCT_SIZE,
                                    .major_version = PJRT_API_MAJOR,
                                    .minor_version = PJRT_API_MINOR}};
  define(api.PJRT_Plugin_Initialize, [](auto&) {});
  define(api.PJRT_Plugin_Attributes,
         [](auto& args) { lend(std::span(kAttributes), args.attributes, args.num_attributes); });
  define_buffer_calls(api);
  define_callback_calls(api);
  define_client_calls(api);
  define_device_calls(api);
  define_error_calls(api);
  define_event_calls(api);
  define_executable_calls(api);
  define_loaded_executable_calls(api);
  define_memory_calls(api);
  define_topology_calls(api);
  define_transfer_calls(api);
  define_unimplemented_calls(api);
  define_view_calls(api);
  return api;
}

}  // namespace

// JAX keys its own cache by this, and so keeps apart what other builds or settings have compiled.
const std::string& platform_version(bool deterministic) {
  static const std::string usual = "Kermes " KERMES_VERSION ", build " + compiler::build_id();
  static const std::string repeatable = usual + ", deterministic";
  return deterministic ? repeatable : usual;
}

}  // namespace kermes::pjrt

extern "C" [[gnu::visibility("default")]] const PJRT_Api* GetPjrtApi() {
  static const kermes::pjrt::PaddedApi table{kermes::pjrt::make_api()};
  return &table.api;
}
