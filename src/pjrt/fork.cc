#include "pjrt/fork.h"

#include <algorithm>

#include "runtime/process/fork.h"

namespace kermes::pjrt {
namespace {

constexpr std::string_view kNeedADevice[] = {
    "PJRT_Buffer_CopyRawToHost",
    "PJRT_Buffer_CopyToDevice",
    "PJRT_Buffer_CopyToMemory",
    "PJRT_Buffer_ToHostBuffer",
    "PJRT_Client_BufferFromHostBuffer",
    "PJRT_Client_Compile",
    "PJRT_Client_Create",
    "PJRT_Client_CreateUninitializedBuffer",
    "PJRT_Client_CreateViewOfDeviceBuffer",
    "PJRT_Client_Load",
    "PJRT_Compile",
    "PJRT_CopyToDeviceStream_AddChunk",
    "PJRT_Device_MemoryStats",
    "PJRT_Executable_DeserializeAndLoad",
    "PJRT_LoadedExecutable_Execute",
    "PJRT_TopologyDescription_Create",
};

}  // namespace

bool runs_in_forked_child(std::string_view call) {
  if (std::ranges::count(kNeedADevice, call) > 0) throw runtime::forked_child_error();
  return !call.ends_with("_Destroy") && !call.ends_with("_Delete") &&
         !call.ends_with("_DecreaseExternalReferenceCount");
}

}  // namespace kermes::pjrt
