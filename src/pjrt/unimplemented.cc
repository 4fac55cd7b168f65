// The calls that Kermes does not serve. jaxlib survives an error from each that it makes.

#include "pjrt/api.h"

#define KERMES_UNIMPLEMENTED(call) \
  define(api.call, [](auto&) { unimplemented("Kermes does not implement " #call); })

namespace kermes::pjrt {

void define_unimplemented_calls(PJRT_Api& api) {
  KERMES_UNIMPLEMENTED(PJRT_AsyncHostToDeviceTransferManager_AddMetadata);
  KERMES_UNIMPLEMENTED(PJRT_AsyncHostToDeviceTransferManager_BufferCount);
  KERMES_UNIMPLEMENTED(PJRT_AsyncHostToDeviceTransferManager_BufferSize);
  KERMES_UNIMPLEMENTED(PJRT_AsyncHostToDeviceTransferManager_Destroy);
  KERMES_UNIMPLEMENTED(PJRT_AsyncHostToDeviceTransferManager_Device);
  KERMES_UNIMPLEMENTED(PJRT_AsyncHostToDeviceTransferManager_RetrieveBuffer);
  KERMES_UNIMPLEMENTED(PJRT_AsyncHostToDeviceTransferManager_SetBufferError);
  KERMES_UNIMPLEMENTED(PJRT_AsyncHostToDeviceTransferManager_TransferData);
  KERMES_UNIMPLEMENTED(PJRT_AsyncHostToDeviceTransferManager_TransferLiteral);
  KERMES_UNIMPLEMENTED(PJRT_Buffer_Bitcast);
  KERMES_UNIMPLEMENTED(PJRT_Buffer_CopyRawToHostFuture);
  KERMES_UNIMPLEMENTED(PJRT_Buffer_DonateWithControlDependency);
  KERMES_UNIMPLEMENTED(PJRT_Client_CreateAliasBuffer);
  KERMES_UNIMPLEMENTED(PJRT_Client_CreateBuffersForAsyncHostToDevice);
  KERMES_UNIMPLEMENTED(PJRT_Client_CreateErrorBuffer);
  KERMES_UNIMPLEMENTED(PJRT_Client_DmaMap);
  KERMES_UNIMPLEMENTED(PJRT_Client_DmaUnmap);
  KERMES_UNIMPLEMENTED(PJRT_Client_FulfillAliasBuffer);
  KERMES_UNIMPLEMENTED(PJRT_Device_ClearMemoryStats);
  KERMES_UNIMPLEMENTED(PJRT_Device_PoisonExecution);
  KERMES_UNIMPLEMENTED(PJRT_ExecuteContext_Create);
  KERMES_UNIMPLEMENTED(PJRT_ExecuteContext_Destroy);
  KERMES_UNIMPLEMENTED(PJRT_TopologyDescription_MakeCanonicalShapeForMemorySpace);
}

}  // namespace kermes::pjrt
