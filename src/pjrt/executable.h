// What a client may ask about a compiled program, in the arrays that the C API lends out.
#pragma once

#include <pjrt_c_api.h>

#include <mutex>

#include "import/device_config.h"
#include "pjrt/placement.h"

struct PJRT_Executable {
  PJRT_Executable(std::shared_ptr<const kermes::runtime::Executable> compiled,
                  std::shared_ptr<const kermes::pjrt::Recipe> source,
                  const kermes::pjrt::Placements& placements,
                  const kermes::import::DeviceConfig& device_config);

  std::shared_ptr<const kermes::runtime::Executable> program;
  std::shared_ptr<const kermes::pjrt::Recipe> recipe;
  int64_t replicas, partitions;
  std::string fingerprint;
  std::vector<PJRT_Buffer_Type> result_elements;
  std::vector<int64_t> result_dims;  // Of one result after another.
  std::vector<size_t> result_ranks;
  kermes::pjrt::PlacementLists parameters, results;
  kermes::import::DeviceConfig device_config;
  std::once_flag has_costs;
  std::vector<PJRT_NamedValue> costs;
};

namespace kermes::pjrt {

// From the arguments of either call that compiles.
Recipe read_recipe(const PJRT_Program* program, const char* options, size_t options_size);

}  // namespace kermes::pjrt
