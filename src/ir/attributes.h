// What an op holds besides its operands and regions. The table in opcode.h names each op's type.
#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "ir/devices.h"
#include "ir/scalar.h"

namespace kermes::ir {

using None = std::monostate;
using Bytes = std::shared_ptr<const std::string>;
using ShardingPtr = std::shared_ptr<const Sharding>;
using RoutingPtr = std::shared_ptr<const Routing>;

// Among its region's parameters.
struct Position {
  int64_t index = 0;
  bool operator==(const Position&) const = default;
};

// The dimension that an Iota counts along, or a Concatenate joins along.
struct Along {
  int64_t dim = 0;
  bool operator==(const Along&) const = default;
};

// Dimension i of the operand becomes dimension mapping[i]. One of size 1 may grow.
struct Broadcasting {
  Dims mapping;
  bool operator==(const Broadcasting&) const = default;
};

// Dimension i of the result is dimension order[i] of the operand.
struct Permutation {
  Dims order;
  bool operator==(const Permutation&) const = default;
};

struct Reversal {
  Dims dims;
  bool operator==(const Reversal&) const = default;
};

// Element i of the result is element start + i * stride of the operand.
struct Slicing {
  Dims starts, strides;
  bool operator==(const Slicing&) const = default;
};

// Element i of the operand lands at low + i * (interior + 1). Low and high may be negative.
struct Padding {
  Dims low, high, interior;
  bool operator==(const Padding&) const = default;
};

// Sliding windows: result[p..., w...] = operand[p * stride + w * dilation, ...].
struct Windowing {
  Dims strides, dilations;
  bool operator==(const Windowing&) const = default;
};

// How Gather's result, or Scatter's updates, map onto the operand. `indices` has the shape
// [batch..., components], and the dimensions not in `window_dims` are its batch, in order.
// Gather clamps a window into the operand; Scatter drops one that does not fit whole.
struct Indexing {
  Dims window_dims;          // Dimensions that walk a window, ascending,
  Dims window_operand_dims;  // and the operand's dimension that each walks.
  Dims start_dims;           // The operand's dimension that each component offsets.
  Dims index_batch_dims;     // Dimensions of `indices` that also index the operand,
  Dims operand_batch_dims;   // and the operand's dimension for each.
  bool unique = false;       // Scatter: no two updates meet.
  bool operator==(const Indexing&) const = default;
};

struct ReducedDims {
  Dims dims;  // Ascending.
  bool operator==(const ReducedDims&) const = default;
};

// The least that a program will accept of a product. Kermes may always be more precise: see
// passes/apply_dot_algorithms.h.
struct Precision {
  enum class Level { Default, High, Highest };  // StableHLO's, of the more demanding operand.

  // Each operand is rounded to this format, or split into several parts of it.
  enum class Format { F8, F16, BF16, TF32, F32, F64 };
  struct Algorithm {
    Format parts = Format::F32;
    int64_t products = 1;  // Of parts, for each product of elements: 3 for bf16x3.
    bool operator==(const Algorithm&) const = default;
  };

  Level level = Level::Default;
  std::optional<Algorithm> algorithm;  // Overrides the level.
  bool operator==(const Precision&) const = default;
};

// StableHLO's names for them, in the order of the enumerators.
inline constexpr std::string_view kPrecisionLevels[] = {"DEFAULT", "HIGH", "HIGHEST"};
inline constexpr std::string_view kPrecisionFormats[] = {"f8", "f16", "bf16", "tf32", "f32", "f64"};

// As in einsum, each operand dimension has a label. A label below the result's rank names that
// dimension of the result; any other is in both operands, and is summed over.
struct Contraction {
  Dims lhs, rhs;
  Precision precision;
  bool operator==(const Contraction&) const = default;
};

// What each dimension of an Attention's result is a part of: see attention.h.
struct AttentionRoles {
  Dims roles;
  bool is_partial = false;  // It has only some of the keys, so its result is not normalised.
  bool operator==(const AttentionRoles&) const = default;
};

// How an AttentionGradient's operands begin.
struct ScoreSums {
  int64_t products = 1;  // Each has a query and a key.
  int64_t values = 0;
  bool is_maximum = false;  // With no values, it takes the weights' maximum in place of their sum.
  bool operator==(const ScoreSums&) const = default;
};

struct Scanning {
  bool is_reversed = false;
  bool operator==(const Scanning&) const = default;
};

struct BitonicStage {
  bool is_last_merge = false;  // The rows are bitonic already.
  bool operator==(const BitonicStage&) const = default;
};

// Every list has one entry for each windowed dimension.
struct Window {
  Dims sizes;  // A convolution takes these from its kernel instead.
  Dims strides, low, high, base_dilations, dilations;
};

struct Convolution {
  Window window;
  Dims reversed;  // Positions in the spatial lists whose window is reversed.
  // Dimension numbers: [batch, feature, spatial...], or for the kernel [output feature, input
  // feature, spatial...].
  Dims input, kernel, output;
  int64_t feature_groups = 1, batch_groups = 1;
  Precision precision;
};
using ConvolutionPtr = std::shared_ptr<const Convolution>;

// A stable sort, of which only the first `kept` along `dim` are wanted.
struct Sorting {
  int64_t dim = 0, kept = 0;
  bool operator==(const Sorting&) const = default;
};

// linear_algebra.h gives the operands and results of each.
struct Routine {
  enum class Name {
    Cholesky,
    CholeskyUpdate,
    SolveLower,
    SolveUpper,
    SolveUnitLower,
    SolveUnitUpper,
    SolveTridiagonal,
    Lu,
    PivotsToPermutation,
    Qr,
    PivotedQr,
    Hessenberg,
    FormQ,
    MultiplyByQ,
    MultiplyByAdjointOfQ,
    Eigh,
    SingularValues,
    Svd,
  };
  Name name = Name::Cholesky;
  int64_t size = 0;  // The length of a permutation, or the columns of an SVD's u.
  bool operator==(const Routine&) const = default;
};

// A Routine that the host's LAPACK does: see linear_algebra.h.
struct LapackCall {
  Routine routine;
  // A solve may take its triangle by rows, and so its right-hand side and the solution.
  bool triangle_by_rows = false, sides_by_rows = false;
  bool operator==(const LapackCall&) const = default;
};

// A function outside the program.
struct Callee {
  std::string target;
  Bytes config;  // Opaque to Kermes.
  bool has_effects = false;
  bool operator==(const Callee&) const = default;
};

// Where the results of a Barrier are to be kept.
struct Placement {
  enum class Memory { Any, Host, Device };
  Memory memory = Memory::Any;
  bool operator==(const Placement&) const = default;
};

struct Trips {
  std::optional<int64_t> count;  // If it is known, the condition need not be run.
  bool operator==(const Trips&) const = default;
};

// One of the client's, for transfers to and from the host.
struct Channel {
  int64_t id = 0;
  bool operator==(const Channel&) const = default;
};

// Operand i + 1 is the run-time size of dimension dims[i] of the first: see import/bounded/.
struct SizedDims {
  Dims dims;
  bool operator==(const SizedDims&) const = default;
};

// Values with one id are sharded alike.
struct ShardGroupId {
  int64_t id = 0;
  bool operator==(const ShardGroupId&) const = default;
};

using Attribute =
    std::variant<None, Position, Scalar, Bytes, Along, Broadcasting, Permutation, Reversal, Slicing,
                 Padding, Windowing, Indexing, ReducedDims, Contraction, AttentionRoles, ScoreSums,
                 Scanning, BitonicStage, ConvolutionPtr, Sorting, Routine, LapackCall, Callee,
                 Placement, Trips, Channel, SizedDims, ShardingPtr, ShardGroupId, RoutingPtr>;

// Ops that print alike share a kernel, so this must show all that a schedule reads.
std::string to_string(const Attribute& attribute);

}  // namespace kermes::ir
