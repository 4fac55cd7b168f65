// One HloInstructionProto on its way into the tree.
#pragma once

#include "import/hlo/shapes.h"
#include "import/hlo/writer.h"

namespace kermes::import::hlo {

// Of HloInstructionProto, in XLA's hlo.proto.
// clang-format off
enum InstructionField {
  kName = 1, kOpcode = 2, kShape = 3, kMetadata = 7, kLiteral = 8, kParameterNumber = 9,
  kTupleIndex = 13, kDimensions = 14, kWindow = 15, kConvolutionDimensions = 16,
  kSliceDimensions = 17, kExponentBits = 18, kMantissaBits = 19, kDynamicSliceSizes = 20,
  kPaddingConfig = 21, kDistribution = 23, kEpsilon = 24, kFeatureIndex = 25, kChannelId = 26,
  kCustomCallTarget = 28, kDotDimensions = 30, kFftType = 31, kFftLength = 32,
  kGatherDimensions = 33, kGatherSliceSizes = 34, kId = 35, kOperandIds = 36,
  kCalledComputationIds = 38, kBackendConfig = 43, kIsHostTransfer = 47, kScatterDimensions = 48,
  kReplicaGroups = 49, kFeatureGroupCount = 50, kPrecisionConfig = 51, kSourceTargetPairs = 52,
  kBatchGroupCount = 58, kTriangularSolveOptions = 59, kIsStable = 60, kCholeskyOptions = 62,
  kComparisonDirection = 63, kHasSideEffect = 65, kUniqueIndices = 69, kRngAlgorithm = 70,
  kComparisonType = 72, kPaddingType = 75, kK = 81, kLargest = 85, kDeviceList = 87,
  kRaggedDotDimensions = 90, kIotaDeviceList = 92, kMeshAxesDeviceList = 93, kIsReverse = 94,
  kNumCarries = 95,
};
// clang-format on

// What an instruction gives.
struct Result {
  const Shape* shape = nullptr;
  Leaves leaves;
};

struct Instruction {
  const protobuf::Message& proto;
  const Shape& shape;
  std::vector<const Result*> operands;
  std::vector<const Function*> callees;

  Writer& writer;
  tree::Block& block;
  tree::Op op;  // What it becomes. It starts with only the location.

  const Result& operand(size_t i) const;
  const Function& callee(size_t i) const;
  int64_t dimension() const;  // The only one in `dimensions`.

  void set(std::string_view name, tree::Attribute value);
  void set_dims(std::string_view name, const ir::Dims& dims);
  // To the name of the enumerator `value`. An empty name stands for a number that has none.
  void set_enum(std::string_view name, int64_t value, std::initializer_list<const char*> names);

  Leaves emit() { return emit(shape.leaves); }  // Adds `op` to the block.
  Leaves emit(const Types& results);
  // Adds another op, whose one result is of `type`.
  tree::Value emit_helper(tree::Op helper, const tree::Type* type);
};

// Writes the ops that mean what the instruction does, and gives its leaves.
Leaves write_instruction(Instruction& instruction);

}  // namespace kermes::import::hlo
