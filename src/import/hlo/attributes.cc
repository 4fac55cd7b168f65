// The numbers of fields within an instruction's messages are those of XLA's xla_data.proto.
#include "import/hlo/attributes.h"

#include <algorithm>

#include "support/error.h"

namespace kermes::import::hlo {
namespace {

using ir::Dims;
using protobuf::Message;
using Fields = std::initializer_list<std::pair<const char*, int>>;

void copy_integers(Instruction& in, const Message& from, Fields fields) {
  for (auto [name, field] : fields) in.set(name, {from.integer(field)});
}

void copy_lists(Instruction& in, const Message& from, Fields fields) {
  for (auto [name, field] : fields) in.set_dims(name, from.integers(field));
}

// The given fields of one message after another.
Dims columns(const std::vector<std::string_view>& rows, std::initializer_list<int> fields) {
  Dims values;
  for (std::string_view bytes : rows) {
    Message row(bytes);
    for (int field : fields) values.push_back(row.integer(field));
  }
  return values;
}

void copy_columns(Instruction& in, const std::vector<std::string_view>& rows, Fields fields) {
  for (auto [name, field] : fields) in.set_dims(name, columns(rows, {field}));
}

void read_window(Instruction& in, const char* base_dilations, const char* dilations) {
  std::vector<std::string_view> dims = in.proto.message(kWindow).strings(1);
  copy_columns(in, dims,
               {{"window_dimensions", 1},
                {"window_strides", 2},
                {dilations, 5},
                {base_dilations, 6},
                {"window_reversal", 7}});
  in.set_dims("padding", columns(dims, {3, 4}));
}

// The values of XLA's PrecisionConfig.Algorithm, from 1 on: the format of the parts, and how many
// products of them make one.
constexpr std::pair<std::string_view, int64_t> kAlgorithms[] = {
    {"f8", 1},   {"f8", 1},   {"f16", 1},  {"f16", 1}, {"bf16", 1}, {"bf16", 1}, {"bf16", 3},
    {"bf16", 6}, {"tf32", 1}, {"tf32", 3}, {"f32", 1}, {"f64", 1},  {"bf16", 9}};

void read_operand_precisions(Instruction& in) {
  enum { kOperandPrecision = 1, kAlgorithm = 2 };
  protobuf::Message config = in.proto.message(kPrecisionConfig);
  if (int64_t i = config.integer(kAlgorithm) - 1; i >= 0 && i < std::ssize(kAlgorithms)) {
    in.set("lhs_precision_type", {kAlgorithms[i].first});
    in.set("num_primitive_operations", {kAlgorithms[i].second});
  }
  tree::Array precisions;
  for (uint64_t level : config.integers(kOperandPrecision)) {
    level = std::min<uint64_t>(level, std::size(ir::kPrecisionLevels) - 1);
    precisions.push_back(in.writer.attribute({ir::kPrecisionLevels[level]}));
  }
  in.set("precision_config", {precisions});
}

void read_dot_dimensions(Instruction& in, const Message& numbers) {
  copy_lists(in, numbers,
             {{"lhs_contracting_dimensions", 1},
              {"rhs_contracting_dimensions", 2},
              {"lhs_batching_dimensions", 3},
              {"rhs_batching_dimensions", 4}});
  read_operand_precisions(in);
}

}  // namespace

void read_batch_norm(Instruction& in) {
  in.set("epsilon", {double{in.proto.real(kEpsilon)}});
  in.set("feature_index", {in.proto.integer(kFeatureIndex)});
}

void read_cholesky(Instruction& in) {
  copy_integers(in, in.proto.message(kCholeskyOptions), {{"lower", 1}});
}

void read_comparison(Instruction& in) {
  in.set("comparison_direction", {in.proto.bytes(kComparisonDirection)});
  in.set("compare_type", {in.proto.bytes(kComparisonType)});
}

void read_convolution(Instruction& in) {
  read_window(in, "lhs_dilation", "rhs_dilation");
  read_operand_precisions(in);
  Message numbers = in.proto.message(kConvolutionDimensions);
  copy_integers(in, numbers,
                {{"kernel_input_feature_dimension", 3},
                 {"kernel_output_feature_dimension", 4},
                 {"input_batch_dimension", 7},
                 {"input_feature_dimension", 8},
                 {"output_batch_dimension", 9},
                 {"output_feature_dimension", 10}});
  copy_lists(in, numbers,
             {{"kernel_spatial_dimensions", 6},
              {"input_spatial_dimensions", 11},
              {"output_spatial_dimensions", 12}});
  in.set("feature_group_count", {std::max<int64_t>(in.proto.integer(kFeatureGroupCount), 1)});
  in.set("batch_group_count", {std::max<int64_t>(in.proto.integer(kBatchGroupCount), 1)});
}

void read_dot(Instruction& in) { read_dot_dimensions(in, in.proto.message(kDotDimensions)); }

void read_fft(Instruction& in) {
  in.set_enum("fft_type", in.proto.integer(kFftType), {"FFT", "IFFT", "RFFT", "IRFFT"});
  in.set_dims("fft_length", in.proto.integers(kFftLength));
}

void read_gather(Instruction& in) {
  Message numbers = in.proto.message(kGatherDimensions);
  copy_lists(in, numbers,
             {{"offset_dims", 1},
              {"collapsed_slice_dims", 2},
              {"start_index_map", 3},
              {"operand_batching_dims", 5},
              {"start_indices_batching_dims", 6}});
  in.set("index_vector_dim", {numbers.integer(4)});
  in.set_dims("slice_sizes", in.proto.integers(kGatherSliceSizes));
}

void read_padding(Instruction& in) {
  copy_columns(in, in.proto.message(kPaddingConfig).strings(1),
               {{"edge_padding_low", 1}, {"edge_padding_high", 2}, {"interior_padding", 3}});
}

void read_pairs(Instruction& in) {
  in.set_dims("source_target_pairs", columns(in.proto.strings(kSourceTargetPairs), {1, 2}));
}

void read_pooling(Instruction& in) { read_window(in, "base_dilations", "window_dilations"); }

void read_precision(Instruction& in) {
  copy_integers(in, in.proto, {{"exponent_bits", kExponentBits}, {"mantissa_bits", kMantissaBits}});
}

void read_ragged_dot(Instruction& in) {
  Message numbers = in.proto.message(kRaggedDotDimensions);
  read_dot_dimensions(in, numbers.message(1));
  copy_lists(in, numbers, {{"lhs_ragged_dimensions", 2}, {"rhs_group_dimensions", 3}});
}

// The members may be listed, counted or laid out as a mesh, and XLA has moved each to new fields.
void read_replica_groups(Instruction& in) {
  enum { kGroups = 1, kIota = 2, kReplicaIds = 1, kMesh = 1, kAxes = 1, kAxisSize = 2 };
  Message list = in.proto.message(kDeviceList);
  Dims ids;
  for (auto group : ir::joined(in.proto.strings(kReplicaGroups), list.strings(kGroups))) {
    for (int64_t id : Message(group).integers(kReplicaIds)) ids.push_back(id);
  }
  in.set_dims("replica_groups", ids);
  Dims extents = ir::joined(
      columns({list.bytes(kIota), in.proto.bytes(kIotaDeviceList)}, {1, 2}),
      columns(in.proto.message(kMeshAxesDeviceList).message(kMesh).strings(kAxes), {kAxisSize}));
  if (std::ranges::max(extents) > 1) unimplemented("a group of several devices is not supported");
}

void read_scan(Instruction& in) {
  int64_t carries = in.proto.integer(kNumCarries), count = std::ssize(in.op.operands);
  if (carries < 0 || carries > count) invalid_argument("each carry must be an operand");
  in.set_dims("operandSegmentSizes", {count - carries, carries});
  in.set("dimension", {in.dimension()});
  in.set("is_reverse", {in.proto.integer(kIsReverse)});
}

void read_scatter(Instruction& in) {
  Message numbers = in.proto.message(kScatterDimensions);
  copy_lists(in, numbers,
             {{"update_window_dims", 1},
              {"inserted_window_dims", 2},
              {"scatter_dims_to_operand_dims", 3},
              {"input_batching_dims", 5},
              {"scatter_indices_batching_dims", 6}});
  in.set("index_vector_dim", {numbers.integer(4)});
  in.set("unique_indices", {in.proto.integer(kUniqueIndices)});
}

void read_slice(Instruction& in) {
  copy_columns(in, in.proto.strings(kSliceDimensions),
               {{"start_indices", 1}, {"limit_indices", 2}, {"strides", 3}});
}

void read_sort(Instruction& in) {
  in.set("dimension", {in.dimension()});
  in.set("is_stable", {in.proto.integer(kIsStable)});
}

void read_triangular_solve(Instruction& in) {
  Message options = in.proto.message(kTriangularSolveOptions);
  copy_integers(in, options, {{"left_side", 1}, {"lower", 2}, {"unit_diagonal", 3}});
  in.set_enum("transpose_a", options.integer(4), {"", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"});
}

}  // namespace kermes::import::hlo
