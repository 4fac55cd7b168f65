#include "pjrt/hlo_stub.h"

#include <algorithm>

#include "ir/axes.h"
#include "pjrt/types.h"
#include "support/protobuf.h"

// Each function writes one of the messages in XLA's xla_data.proto, hlo.proto and xla.proto.

namespace kermes::pjrt {
namespace {

using protobuf::encode;

constexpr std::string_view kEntryName = "main";
constexpr int64_t kEntryId = 1;

enum ShapeField { kElementType = 2, kDimensions = 3, kTupleShapes = 4, kLayout = 5, kDynamic = 6 };

std::string shape(const ir::Type& type) {
  enum { kMinorToMajor = 1 };
  std::string fields = encode(kElementType, xla_primitive_type(type.element)), layout;
  for (int64_t dim = 0; dim < type.rank(); ++dim) {
    fields += encode(kDimensions, type.dims[dim]) + encode(kDynamic, false);
    layout += encode(kMinorToMajor, type.rank() - 1 - dim);
  }
  return fields + encode(kLayout, layout);
}

std::string tuple_shape(const std::vector<ir::Type>& types) {
  constexpr int kTuple = 13;
  std::string fields = encode(kElementType, kTuple);
  for (const ir::Type& type : types) fields += encode(kTupleShapes, shape(type));
  return fields;
}

std::string program_shape(const runtime::Executable& program) {
  enum { kParameters = 1, kResult = 2, kParameterNames = 3 };
  std::string fields = encode(kResult, tuple_shape(program.result_types()));
  for (const ir::Type& type : program.parameter_types()) {
    fields += encode(kParameters, shape(type)) + encode(kParameterNames, "");
  }
  return fields;
}

std::string instruction(int64_t id, std::string_view opcode, std::string_view shape,
                        std::string_view name = {}) {
  enum { kName = 1, kOpcode = 2, kShape = 3, kId = 35 };
  return encode(kName, cat(name.empty() ? opcode : name, '.', id)) + encode(kOpcode, opcode) +
         encode(kShape, shape) + encode(kId, id);
}

std::string computation(const runtime::Executable& program) {
  enum { kName = 1, kInstructions = 2, kId = 5, kRootId = 6 };
  enum { kParameterNumber = 9, kCustomCallTarget = 28, kOperandIds = 36, kCustomCallApi = 77 };
  const int64_t root = std::ssize(program.parameter_types());
  std::string fields = encode(kName, kEntryName) + encode(kId, kEntryId) + encode(kRootId, root);
  std::string call = instruction(root, "custom-call", tuple_shape(program.result_types())) +
                     encode(kCustomCallTarget, "kermes") + encode(kCustomCallApi, 1);
  for (int64_t i = 0; i < root; ++i) {
    std::string parameter = instruction(i, "parameter", shape(program.parameter_types()[i]));
    fields += encode(kInstructions, parameter + encode(kParameterNumber, i));
    call += encode(kOperandIds, i);
  }
  // People look for these in a compiled program's text.
  for (int64_t id = root; const std::string& collective : program.collectives()) {
    fields += encode(kInstructions, instruction(++id, "custom-call", tuple_shape({}), collective) +
                                        encode(kCustomCallTarget, collective) +
                                        encode(kCustomCallApi, 1));
  }
  return fields + encode(kInstructions, call);
}

enum ShardingField {
  kKind = 1,
  kTiles = 3,
  kDevices = 4,
  kMembers = 5,
  kLastTileIsCopies = 6,
  kLastTileKinds = 8
};
enum ShardingKind { kReplicated = 0, kTupleOfShardings = 2, kTiled = 3, kUnreduced = 6 };

// The devices are laid out in an array with a dimension for each of the array's own, and then one
// for those that hold its terms and one for those that hold copies.
std::string op_sharding(const ir::Sharding& sharding, int64_t partitions) {
  const ir::Axes tiled = ir::axes_of({sharding.dims}), all = ir::joined(tiled, sharding.unreduced);
  if (all.empty()) return encode(kKind, kReplicated);
  if (tiled.empty() && extent(all) == partitions) return encode(kKind, kUnreduced);
  std::string fields = encode(kKind, kTiled);
  for (const ir::Axes& axes : sharding.dims) fields += encode(kTiles, extent(axes));
  const int64_t terms = extent(sharding.unreduced), copies = partitions / extent(all);
  if (terms > 1) fields += encode(kTiles, terms) + encode(kLastTileKinds, kUnreduced);
  if (copies > 1) {
    fields += encode(kTiles, copies);
    fields += terms > 1 ? encode(kLastTileKinds, kReplicated) : encode(kLastTileIsCopies, true);
  }
  ir::Dims ranks = ir::sequence(0, partitions);
  std::ranges::stable_sort(ranks, {}, [&](int64_t rank) { return coordinate(rank, all); });
  for (int64_t rank : ranks) {
    fields += encode(kDevices, sharding.order.empty() ? rank : sharding.order[rank]);
  }
  return fields;
}

std::string shardings(const runtime::Executable& program, int64_t partitions) {
  enum { kResultSharding = 12, kParameterShardings = 14 };
  if (partitions == 1) return "";
  std::string fields, results = encode(kKind, kTupleOfShardings);
  for (const ir::Sharding& sharding : program.parameter_shardings()) {
    fields += encode(kParameterShardings, op_sharding(sharding, partitions));
  }
  for (const ir::Sharding& sharding : program.result_shardings()) {
    results += encode(kMembers, op_sharding(sharding, partitions));
  }
  // XLA gives an empty tuple one member.
  if (program.result_shardings().empty()) results += encode(kMembers, encode(kKind, kReplicated));
  return fields + encode(kResultSharding, results);
}

std::string hlo_module(const runtime::Executable& program, std::string_view signature) {
  enum { kName = 1, kEntry = 2, kComputations = 3, kProgramShape = 4, kEntryComputationId = 6 };
  return encode(kName, program.name()) + encode(kEntry, kEntryName) +
         encode(kComputations, computation(program)) + encode(kProgramShape, signature) +
         encode(kEntryComputationId, kEntryId);
}

std::string module_config(std::string_view signature, int64_t replicas, int64_t partitions) {
  enum { kEntryLayout = 1, kReplicaCount = 4, kPartitionCount = 5 };
  return encode(kEntryLayout, signature) + encode(kReplicaCount, replicas) +
         encode(kPartitionCount, partitions);
}

}  // namespace

std::string hlo_stub(const runtime::Executable& program, int64_t replicas, int64_t partitions) {
  enum { kModule = 1, kConfig = 2 };
  std::string signature = program_shape(program);
  return encode(kModule, hlo_module(program, signature) + shardings(program, partitions)) +
         encode(kConfig, module_config(signature, replicas, partitions));
}

}  // namespace kermes::pjrt
