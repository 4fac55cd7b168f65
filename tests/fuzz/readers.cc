// Whatever the bytes are, reading and partitioning them must give a program or blame them. Their
// content picks the reader, so the seeds say whether text, bytecode or HLO is fuzzed.
#include "import/import.h"
#include "partition/partition.h"
#include "support/error.h"

namespace kermes {
namespace {

void attempt(const auto& action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::InvalidArgument && error.code() != ErrorCode::Unimplemented)
      throw;
  }
}

// No later stage knows these ops.
void check_is_local(const ir::Region& region) {
  using enum ir::Opcode;
  for (const auto& op : region.ops) {
    for (ir::Opcode opcode : {Rank, Shard, Local, Global}) KERMES_CHECK(op->opcode != opcode);
    for (const ir::RegionPtr& inner : op->regions) check_is_local(*inner);
  }
}

void read_in_every_way(std::string_view bytes) {
  attempt([&] { import::read_checked_program({bytes}); });
  for (const import::DeviceConfig& spread : {
           import::DeviceConfig{.replicas = 2, .partitions = 2, .machines = {0, 0, 1, 1}},
           import::DeviceConfig{.partitions = 4, .free_parameters = {true}, .free_results = {true}},
       }) {
    attempt([&] {
      ir::Program whole = import::read_program(bytes, spread);
      check_is_local(*partition::partition(whole, spread.machines).main);
    });
  }
}

}  // namespace
}  // namespace kermes

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  kermes::read_in_every_way({data, size});
  return 0;
}
