#include "runtime/hsa/code_object.h"

namespace kermes::runtime::hsa {

CodeObject::CodeObject(const Card& card, const compiler::Binary& binary) : elf_(binary.code) {
  int64_t grid = binary.groups * binary.threads;
  if (grid > UINT32_MAX) {
    unimplemented("launch: a grid of ", grid, " threads is more than a card takes, ", UINT32_MAX);
  }
  packet_.setup = 1 << HSA_KERNEL_DISPATCH_PACKET_SETUP_DIMENSIONS;
  packet_.workgroup_size_x = binary.threads;
  packet_.grid_size_x = grid;
  packet_.workgroup_size_y = packet_.workgroup_size_z = 1;
  packet_.grid_size_y = packet_.grid_size_z = 1;

  KERMES_HSA(hsa_code_object_reader_create_from_memory, elf_.data(), elf_.size(),
             reader_.receiver());
  KERMES_HSA(hsa_executable_create_alt, HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT,
             nullptr, executable_.receiver());
  KERMES_HSA(hsa_executable_load_agent_code_object, executable_.get(), card.agent, reader_.get(),
             nullptr, nullptr);
  KERMES_HSA(hsa_executable_freeze, executable_.get(), nullptr);

  hsa_executable_symbol_t symbol;
  KERMES_HSA(hsa_executable_get_symbol_by_name, executable_.get(), cat(binary.name, ".kd").c_str(),
             &card.agent, &symbol);
  auto query = [&](hsa_executable_symbol_info_t attribute, void* value) {
    KERMES_HSA(hsa_executable_symbol_get_info, symbol, attribute, value);
  };
  query(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &packet_.kernel_object);
  query(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE, &packet_.group_segment_size);
  // The card asks ROCr for scratch memory when it meets a packet that needs more.
  query(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE, &packet_.private_segment_size);
  query(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE, &argument_bytes_);
}

}  // namespace kermes::runtime::hsa
