#include "commands/selftest/direct.h"

#include "commands/run.h"
#include "runtime/stream.h"

namespace kermes::commands::selftest {

runtime::KernelPtr load(runtime::Device& device, const kernel::Kernel& kernel) {
  return device.backend().load(device.backend().target().generate(kernel));
}

Arrays run_directly(const DevicePtr& device, const Arrays& inputs,
                    const std::vector<ir::Type>& outputs, const DirectWork& work) {
  std::vector<runtime::Buffer> buffers;
  for (const Array& input : inputs) buffers.push_back(upload(*device, input));
  for (const ir::Type& type : outputs) {
    buffers.push_back({std::make_shared<runtime::Memory>(device, type.bytes())});
  }
  std::vector<void*> addresses;
  for (const runtime::Buffer& buffer : buffers) addresses.push_back(buffer.memory->address());
  finish(device->stream().submit({}, runtime::Stream::Length::Long,
                                 [&] { work(device->backend(), addresses); }));
  Arrays results;
  for (const ir::Type& type : outputs) {
    results.push_back(download(buffers[inputs.size() + results.size()], type));
  }
  return results;
}

}  // namespace kermes::commands::selftest
