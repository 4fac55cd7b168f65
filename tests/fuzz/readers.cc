// Whatever the bytes are, reading, expanding and partitioning them must give a program or blame
// them. Their content picks the reader, so the seeds say whether text, bytecode or HLO is fuzzed.
#include "import/import.h"
#include "partition/partition.h"
#include "passes/expand_composites.h"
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
  for (const auto& op : region.ops) {
    KERMES_CHECK(kind(op->opcode) != ir::OpKind::Annotation);
    for (const ir::RegionPtr& inner : op->regions) check_is_local(*inner);
  }
}

void read_in_every_way(std::string_view bytes) {
  attempt([&] { passes::expand_composites(import::read_checked_program({bytes}).program, {}); });
  for (const import::DeviceConfig& devices : {
           import::DeviceConfig{.replicas = 2, .partitions = 2, .machines = {0, 0, 1, 1}},
           import::DeviceConfig{.partitions = 4, .free_parameters = {true}, .free_results = {true}},
       }) {
    attempt([&] {
      ir::Program whole = passes::expand_composites(import::read_program(bytes, devices), {});
      check_is_local(*partition::partition(whole, devices.machines).main);
    });
  }
}

}  // namespace
}  // namespace kermes

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  kermes::read_in_every_way({data, size});
  return 0;
}
