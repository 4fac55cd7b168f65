// XLA's header for this extension needs the rest of XLA, so its layout is declared here, as far as
// version 2 goes. Later versions add fields only at the ends.

#include "pjrt/cross_host.h"

#include "pjrt/api.h"
#include "pjrt/buffer.h"
#include "pjrt/client.h"
#include "pjrt/event.h"
#include "pjrt/types.h"
#include "runtime/collectives/remote_copy.h"

// The keys are not needed, since copies between two devices are matched in order.
struct PJRT_Client_CrossHostSendBuffers_Args {
  size_t struct_size;
  PJRT_Extension_Base* extension_start;
  PJRT_Client* client;
  size_t count;
  PJRT_Buffer** buffers;
  const int32_t* targets;
  const int64_t* keys;
  PJRT_Event** events;  // To be filled.
};

struct PJRT_Client_CrossHostReceiveBuffers_Args {
  size_t struct_size;
  PJRT_Extension_Base* extension_start;
  PJRT_Client* client;
  size_t count;
  size_t* ranks;
  const int64_t** dims;
  PJRT_Buffer_Type* elements;
  PJRT_Buffer_MemoryLayout** layouts;
  PJRT_Device* device;
  const int32_t* sources;
  const int64_t* keys;
  PJRT_Buffer** buffers;  // To be filled.
};

namespace kermes::pjrt {
namespace {

using Send = PJRT_Client_CrossHostSendBuffers_Args;
using Receive = PJRT_Client_CrossHostReceiveBuffers_Args;

struct Extension {
  PJRT_Extension_Base base;
  // An older way, by descriptors. jaxlib turns to it only if the two below are unimplemented.
  void (*make_receive_buffers)();
  void (*copy_to_remote_device)();
  PJRT_Error* (*receive)(Receive*);
  PJRT_Error* (*send)(Send*);
};

int remote(const PJRT_Client& client, int32_t id) {
  if (client.device(id).runtime) misuse("device ", id, " is not another process's");
  return id;
}

// All is checked before any is sent, since a copy cannot be taken back.
void send(Send& args) {
  std::span events = list(args.events, args.count, "send_events");
  std::vector<std::pair<runtime::RemoteCopy, runtime::Buffer>> copies;
  for (size_t i = 0; int32_t target : list(args.targets, args.count, "dst_global_device_ids")) {
    PJRT_Buffer& buffer = required(list(args.buffers, args.count, "buffers")[i++], "a buffer");
    PJRT_Device& device = args.client->own(buffer.device());
    copies.emplace_back(runtime::RemoteCopy{args.client->transport, device.description.id,
                                            remote(*args.client, target)},
                        buffer.memory().is_off_device() ? device.local().copy(buffer.contents())
                                                        : buffer.contents());
  }
  for (size_t i = 0; const auto& [copy, buffer] : copies)
    events[i++] = new PJRT_Event{copy.send(buffer)};
}

void receive(Receive& args) {
  auto& memory = args.client->destination(nullptr, args.device);
  std::span buffers = list(args.buffers, args.count, "buffers");
  std::vector<std::shared_ptr<const ir::Type>> types;
  for (size_t i = 0; int32_t source : list(args.sources, args.count, "src_global_device_ids")) {
    remote(*args.client, source);
    types.push_back(std::make_shared<const ir::Type>(
        array_type(list(args.elements, args.count, "element_types")[i],
                   list(list(args.dims, args.count, "num_dims")[i],
                        list(args.ranks, args.count, "shape_num_dims")[i], "dims"))));
    ++i;
  }
  std::vector<std::unique_ptr<PJRT_Buffer>> received;
  for (size_t i = 0; i < args.count; ++i) {
    runtime::RemoteCopy copy{args.client->transport, args.sources[i], args.device->description.id};
    received.push_back(std::make_unique<PJRT_Buffer>(
        memory, types[i], copy.receive(memory.store(), types[i]->bytes())));
  }
  for (size_t i = 0; i < args.count; ++i) buffers[i] = received[i].release();
}

}  // namespace

PJRT_Extension_Base* cross_host_extension(PJRT_Extension_Base* next) {
  static Extension extension{{sizeof(Extension), PJRT_Extension_Type_CrossHostTransfers, next}};
  define(extension.send, [](auto& args) { send(args); });
  define(extension.receive, [](auto& args) { receive(args); });
  return &extension.base;
}

}  // namespace kermes::pjrt
