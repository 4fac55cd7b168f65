// Programs that between them get every kind of kernel: see plan::Anchor.

#include "commands/program_text.h"
#include "commands/selftest/comparison.h"
#include "commands/selftest/groups.h"
#include "commands/workloads.h"

namespace kermes::commands::selftest {
namespace {

using ir::ElementType;
using enum ir::ElementType;

// In these, $A is a matrix of $M rows and $N columns, and $B is its transpose. $R has an element
// for each row, $C has one for each column, and $S is a scalar. $W is the type that sums are kept
// in.

constexpr const char* kArithmetic = R"(
func.func @main(%x: $A, %y: $A) -> ($A, $A, $A) {
  %sum = stablehlo.add %x, %y : $A
  %product = stablehlo.multiply %sum, %y : $A
  %quotient = stablehlo.divide %x, %y : $A
  %larger = stablehlo.maximum %x, %y : $A
  %less = stablehlo.compare LT, %sum, %x : ($A, $A) -> tensor<$Mx$Nxi1>
  %chosen = stablehlo.select %less, %larger, %sum : tensor<$Mx$Nxi1>, $A
  return %product, %quotient, %chosen : $A, $A, $A
})";

constexpr const char* kFunctions = R"(
func.func @main(%x: $A, %y: $A) -> ($A, $A, $A, $A, $A, $A, $A) {
  %size = stablehlo.abs %x : $A
  %ratio = stablehlo.divide %x, %y : $A
  %exp = stablehlo.exponential %x : $A
  %log = stablehlo.log %size : $A
  %root = stablehlo.sqrt %size : $A
  %sin = stablehlo.sine %ratio : $A
  %tanh = stablehlo.tanh %ratio : $A
  %power = stablehlo.power %size, %y : $A
  %rest = stablehlo.remainder %x, %y : $A
  return %exp, %log, %root, %sin, %tanh, %power, %rest : $A, $A, $A, $A, $A, $A, $A
})";

constexpr const char* kConversions = R"(
func.func @main(%x: $A, %y: $A)
    -> (tensor<$Mx$Nxf16>, tensor<$Mx$Nxbf16>, tensor<$Mx$Nxf8E4M3FN>, tensor<$Mx$Nxi8>) {
  %ratio = stablehlo.divide %x, %y : $A
  %half = stablehlo.convert %ratio : ($A) -> tensor<$Mx$Nxf16>
  %brain = stablehlo.convert %ratio : ($A) -> tensor<$Mx$Nxbf16>
  %byte = stablehlo.convert %x : ($A) -> tensor<$Mx$Nxf8E4M3FN>
  %whole = stablehlo.convert %ratio : ($A) -> tensor<$Mx$Nxi8>
  return %half, %brain, %byte, %whole
      : tensor<$Mx$Nxf16>, tensor<$Mx$Nxbf16>, tensor<$Mx$Nxf8E4M3FN>, tensor<$Mx$Nxi8>
})";

constexpr const char* kTranspose = R"(
func.func @main(%x: $A) -> $B {
  %turned = stablehlo.transpose %x, dims = [1, 0] : ($A) -> $B
  return %turned : $B
})";

constexpr const char* kSmallLoops = R"(
func.func @main(%x: $R, %y: $C) -> ($R, $C) {
  %square = stablehlo.multiply %x, %x : $R
  %twice = stablehlo.add %y, %y : $C
  return %square, %twice : $R, $C
})";

constexpr const char* kGather = R"(
func.func @main(%x: $A, %any: tensor<$Mx1xui32>) -> $A {
  %count = stablehlo.constant dense<$M> : tensor<$Mx1xui32>
  %rows = stablehlo.remainder %any, %count : tensor<$Mx1xui32>
  %picked = "stablehlo.gather"(%x, %rows) <{dimension_numbers = #stablehlo.gather<offset_dims = [1],
      collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>,
      slice_sizes = array<i64: 1, $N>}> : ($A, tensor<$Mx1xui32>) -> $A
  return %picked : $A
})";

constexpr const char* kScatter = R"(
func.func @main(%x: $A, %any: tensor<$Mx1xui32>, %updates: $A) -> $A {
  %count = stablehlo.constant dense<$M> : tensor<$Mx1xui32>
  %rows = stablehlo.remainder %any, %count : tensor<$Mx1xui32>
  %sums = "stablehlo.scatter"(%x, %rows, %updates) <{
      scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1],
          inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
    ^bb0(%a: $S, %b: $S):
      %sum = stablehlo.add %a, %b : $S
      stablehlo.return %sum : $S
  }) : ($A, tensor<$Mx1xui32>, $A) -> $A
  return %sums : $A
})";

constexpr const char* kUpdate = R"(
func.func @main(%x: $A, %patch: tensor<9x21x$E>, %any: tensor<ui32>) -> $A {
  %count = stablehlo.constant dense<29> : tensor<ui32>
  %at = stablehlo.remainder %any, %count : tensor<ui32>
  %y = stablehlo.dynamic_update_slice %x, %patch, %at, %at
      : ($A, tensor<9x21x$E>, tensor<ui32>, tensor<ui32>) -> $A
  return %y : $A
})";

constexpr const char* kSums = R"(
func.func @main(%x: $A, %y: $A, %z: $A) -> ($R, $C, $S) {
  %zero = stablehlo.constant dense<$ZERO> : $S
  %rows = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1]
      : ($A, $S) -> $R
  %columns = stablehlo.reduce(%y init: %zero) applies stablehlo.add across dimensions = [0]
      : ($A, $S) -> $C
  %all = stablehlo.reduce(%z init: %zero) applies stablehlo.add across dimensions = [0, 1]
      : ($A, $S) -> $S
  return %rows, %columns, %all : $R, $C, $S
})";

constexpr const char* kSoftmax = R"(
func.func @main(%x: $A) -> $A {
  %zero = stablehlo.constant dense<$ZERO> : $S
  %powers = stablehlo.exponential %x : $A
  %sum = stablehlo.reduce(%powers init: %zero) applies stablehlo.add across dimensions = [1]
      : ($A, $S) -> $R
  %sums = stablehlo.broadcast_in_dim %sum, dims = [0] : ($R) -> $A
  %shares = stablehlo.divide %powers, %sums : $A
  return %shares : $A
})";

constexpr const char* kWindowSums = R"(
func.func @main(%x: $A) -> $A {
  %zero = stablehlo.constant dense<$ZERO> : $S
  %y = "stablehlo.reduce_window"(%x, %zero) <{window_dimensions = array<i64: $WINDOW>,
      padding = dense<$PADDING> : tensor<2x2xi64>}> ({
    ^bb0(%a: $S, %b: $S):
      %sum = stablehlo.add %a, %b : $S
      stablehlo.return %sum : $S
  }) : ($A, $S) -> $A
  return %y : $A
})";

std::string window_sums(const char* window, const char* padding) {
  return fill_in(kWindowSums, {{"$WINDOW", window}, {"$PADDING", padding}});
}

constexpr const char* kSort = R"(
func.func @main(%x: $A) -> $A {
  %y = "stablehlo.sort"(%x) <{dimension = 1 : i64, is_stable = true}> ({
    ^bb0(%a: $S, %b: $S):
      %less = stablehlo.compare LT, %a, %b : ($S, $S) -> tensor<i1>
      stablehlo.return %less : tensor<i1>
  }) : ($A) -> $A
  return %y : $A
})";

constexpr const char* kFourier = R"(
func.func @main(%x: $A, %y: $A) -> tensor<$Mx$Nxcomplex<$E>> {
  %signal = stablehlo.complex %x, %y : tensor<$Mx$Nxcomplex<$E>>
  %spectrum = stablehlo.fft %signal, type = FFT, length = [$N]
      : (tensor<$Mx$Nxcomplex<$E>>) -> tensor<$Mx$Nxcomplex<$E>>
  return %spectrum : tensor<$Mx$Nxcomplex<$E>>
})";

constexpr const char* kProduct = R"(
func.func @main(%x: $A, %y: $B) -> tensor<$Mx$Mx$W> {
  %z = stablehlo.dot_general %x, %y, contracting_dims = [1] x [0] : ($A, $B) -> tensor<$Mx$Mx$W>
  return %z : tensor<$Mx$Mx$W>
})";

constexpr const char* kConvolution = R"(
func.func @main(%x: tensor<2x$Mx9x16x$E>, %w: tensor<3x3x16x24x$E>) -> tensor<2x$Mx9x24x$W> {
  %y = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f],
      window = {pad = [[1, 1], [1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
      : (tensor<2x$Mx9x16x$E>, tensor<3x3x16x24x$E>) -> tensor<2x$Mx9x24x$W>
  return %y : tensor<2x$Mx9x24x$W>
})";

// The products of long random rows are far from singular.
constexpr const char* kCholesky = R"(
func.func @main(%x: tensor<$Mx8x64x$E>) -> tensor<$Mx8x8x$E> {
  %gram = stablehlo.dot_general %x, %x, batching_dims = [0] x [0], contracting_dims = [2] x [2]
      : (tensor<$Mx8x64x$E>, tensor<$Mx8x64x$E>) -> tensor<$Mx8x8x$E>
  %factor = stablehlo.cholesky %gram, lower = true : tensor<$Mx8x8x$E>
  return %factor : tensor<$Mx8x8x$E>
})";

// Like what autodiff leaves for the gradients of the keys and the values.
constexpr const char* kAttentionGradient = R"(
func.func @main(%q: $T, %k: $T, %v: $T, %do: $T) -> ($T, $T) {
  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %scale = stablehlo.constant dense<0.125> : $S
  %dots = stablehlo.dot_general %q, %k, batching_dims = [0] x [0], contracting_dims = [2] x [2]
      : ($T, $T) -> $S
  %scores = stablehlo.multiply %dots, %scale : $S
  %top = stablehlo.reduce(%scores init: %lowest) applies stablehlo.maximum across dimensions = [2]
      : ($S, tensor<f32>) -> $R
  %tops = stablehlo.broadcast_in_dim %top, dims = [0, 1] : ($R) -> $S
  %shifted = stablehlo.subtract %scores, %tops : $S
  %powers = stablehlo.exponential %shifted : $S
  %dp = stablehlo.dot_general %do, %v, batching_dims = [0] x [0], contracting_dims = [2] x [2]
      : ($T, $T) -> $S
  %ds = stablehlo.multiply %dp, %powers : $S
  %slopes = stablehlo.convert %ds : ($S) -> $W
  %weights = stablehlo.convert %powers : ($S) -> $W
  %dk = stablehlo.dot_general %slopes, %q, batching_dims = [0] x [0], contracting_dims = [1] x [1]
      : ($W, $T) -> $T
  %dv = stablehlo.dot_general %weights, %do, batching_dims = [0] x [0], contracting_dims = [1] x [1]
      : ($W, $T) -> $T
  return %dk, %dv : $T, $T
})";

std::string attention_gradient(ElementType element) {
  constexpr int64_t kHeads = 2, kTokens = 136, kWidth = 64;
  return fill_in(kAttentionGradient, {{"$T", tensor({kHeads, kTokens, kWidth}, element)},
                                      {"$S", tensor({kHeads, kTokens, kTokens}, F32)},
                                      {"$W", tensor({kHeads, kTokens, kTokens}, element)},
                                      {"$R", tensor({kHeads, kTokens}, F32)}});
}

struct Program {
  const char* name;
  std::string text;
  std::vector<ElementType> types;  // The quick test takes the first `quick_types` of them.
  size_t quick_types = 1;
  Floats floats = Floats::Whole;
  // How far results may be apart: each element in its own ulps, or in those of the largest.
  uint64_t ulps = 0, ulps_of_largest = 0;
};

std::vector<Program> programs() {
  using enum Floats;
  return {
      {"arithmetic", kArithmetic, {F32, F16, BF16, I32, F64, I8, U8, I16, U32, I64}, 4, Fractions},
      {"functions", kFunctions, {F32, F64}, 2, Fractions, /*ulps=*/6},  // Each side is within 3.
      {"conversions", kConversions, {F32, F64}, 1, Fractions},
      {"transpose", kTranspose, {F32, F16, I8, F64}, 1, Fractions},
      {"small loops", kSmallLoops, {F32}, 1, Fractions},
      {"gather", kGather, {F32, BF16}, 1, Fractions},
      {"update", kUpdate, {F32}, 1, Fractions},
      {"scatter", kScatter, {F32, F16, I32, BF16, F64, I8}, 3},
      {"sums", kSums, {F32, I32, F64}},
      {"softmax", kSoftmax, {F32, F64}, 1, Fractions, 0, 64},
      {"pooling", window_sums("3, 3", "1"), {F32, BF16}},
      {"cumulative sums", window_sums("1, $N", "[[0, 0], [$LAST, 0]]"), {F32, I64}},
      {"sort", kSort, {F32, I64}, 1, Fractions},
      {"fft", kFourier, {F32, F64}, 1, Fractions, 0, 64},
      {"product", kProduct, {F32, F16, BF16, I8, F64, U8, I32, F8E4M3FN, F8E4M3FNUZ}, 4},
      {"convolution", kConvolution, {F16, F32, I8}},
      {"cholesky", kCholesky, {F32, F64}, 1, Fractions, 0, 64},
  };
}

// The distance from 1 to the next float.
double ulp_of(ElementType element) {
  ir::Scalar next = ir::Scalar::of(element, 1);
  ++next.bits;
  return next.as_double() - 1;
}

std::string text_of(const Program& program, ElementType element, int64_t rows, int64_t columns) {
  ElementType sum = byte_size(element) >= 4 ? element : is_float(element) ? F32 : I32;
  return fill_in(program.text, {{"$A", tensor({rows, columns}, element)},
                                {"$B", tensor({columns, rows}, element)},
                                {"$R", tensor({rows}, element)},
                                {"$C", tensor({columns}, element)},
                                {"$S", tensor({}, element)},
                                {"$E", mlir_name(element)},
                                {"$W", mlir_name(sum)},
                                {"$M", cat(rows)},
                                {"$N", cat(columns)},
                                {"$LAST", cat(columns - 1)},
                                {"$ZERO", is_float(element) ? "0.0" : "0"}});
}

}  // namespace

std::vector<Test> kernel_tests(const Setup& setup) {
  constexpr const char* kGroup = "kernels";
  // Ragged, and then with enough workgroups that they run side by side.
  std::vector<std::pair<int64_t, int64_t>> shapes = {{37, 120}};
  if (!setup.is_quick) shapes.emplace_back(520, 2048);
  std::vector<Test> tests;
  for (const Program& program : programs()) {
    size_t count = setup.is_quick ? program.quick_types : program.types.size();
    for (ElementType element : std::span(program.types).first(count)) {
      Tolerance tolerance{program.ulps};
      if (program.ulps_of_largest > 0) tolerance.share = program.ulps_of_largest * ulp_of(element);
      for (auto [rows, columns] : shapes) {
        tests.push_back(
            program_test(setup, kGroup, cat(program.name, ' ', element, ", ", rows, " x ", columns),
                         text_of(program, element, rows, columns), program.floats, tolerance));
      }
    }
  }
  for (ElementType element : {F16, BF16, F32}) {
    // A card rounds the weights to the values' type, and the host does not.
    Tolerance tolerance{.share = (element == F32 ? 64 : 2) * ulp_of(element)};
    Problem problem = attention(element, setup.is_quick ? 40 : 264);
    tests.push_back(program_test(setup, kGroup, cat("attention ", element, ", ", problem.shape),
                                 problem.program, Floats::Fractions, tolerance));
    tests.push_back(program_test(setup, kGroup, cat("attention's gradient ", element),
                                 attention_gradient(element), Floats::Fractions, tolerance));
    if (setup.is_quick) break;
  }
  if (setup.is_quick) return tests;
  // Only a result this large gets the tiles that take all of a thread's registers.
  for (ElementType element : {F16, BF16, I8}) {
    tests.push_back(program_test(setup, kGroup, cat("product ", element, ", 4096 x 128"),
                                 text_of({.text = kProduct}, element, 4096, 128)));
  }
  return tests;
}

}  // namespace kermes::commands::selftest
