#include "commands/workloads.h"

#include <cmath>

#include "commands/program_text.h"
#include "support/text.h"

namespace kermes::commands {
namespace {

using ir::ElementType;
using Inputs = std::vector<Array>;

// Rounding errors are in proportion to the terms, however much those cancel.
class Sum {
 public:
  void add(double term) {
    total_ += term;
    squares_ += term * term;
  }
  double total() const { return total_; }
  Expected within(double share) const {
    return {total_, share * (std::abs(total_) + std::sqrt(squares_))};
  }

 private:
  double total_ = 0, squares_ = 0;
};

double precision(ElementType element) {
  if (!is_float(element)) return 0;
  return element == ElementType::F32 ? 1e-4 : element == ElementType::F16 ? 2e-3 : 1.6e-2;
}

Problem addition(ElementType element, int64_t size) {
  constexpr const char* kProgram = R"(
func.func @main(%x: $T, %y: $T) -> $T {
  %sum = stablehlo.add %x, %y : $T
  return %sum : $T
})";
  auto expected = [element](const Inputs& in, int64_t i) {
    return Expected{ir::Scalar::of(element, in[0].number(i) + in[1].number(i)).as_double()};
  };
  return {cat(size, " x ", size), fill_in(kProgram, {{"$T", tensor({size, size}, element)}}),
          3.0 * size * size * byte_size(element), expected};
}

Problem product(ElementType element, int64_t size) {
  constexpr const char* kProgram = R"(
func.func @main(%a: $T, %b: $T) -> $R {
  %c = stablehlo.dot_general %a, %b, contracting_dims = [1] x [1] : ($T, $T) -> $R
  return %c : $R
})";
  auto expected = [element, size](const Inputs& in, int64_t i) {
    Sum sum;
    for (int64_t k = 0; k < size; ++k) {
      sum.add(in[0].number(i / size * size + k) * in[1].number(i % size * size + k));
    }
    return sum.within(precision(element));
  };
  ElementType result = is_float(element) ? element : ElementType::I32;
  return {cat(size, " x ", size, " x ", size),
          fill_in(kProgram,
                  {{"$T", tensor({size, size}, element)}, {"$R", tensor({size, size}, result)}}),
          2.0 * size * size * size, expected};
}

}  // namespace

Problem attention(ElementType element, int64_t tokens) {
  constexpr int64_t kHeads = 16, kWidth = 64;
  constexpr double kScale = 0.125;
  constexpr const char* kProgram = R"(
func.func @main(%q: $T, %k: $T, %v: $T) -> $T {
  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %scale = stablehlo.constant dense<$FACTOR> : $S
  %dots = stablehlo.dot_general %q, %k, batching_dims = [0] x [0], contracting_dims = [2] x [2]
      : ($T, $T) -> $S
  %scores = stablehlo.multiply %dots, %scale : $S
  %top = stablehlo.reduce(%scores init: %lowest) applies stablehlo.maximum across dimensions = [2]
      : ($S, tensor<f32>) -> $R
  %tops = stablehlo.broadcast_in_dim %top, dims = [0, 1] : ($R) -> $S
  %shifted = stablehlo.subtract %scores, %tops : $S
  %powers = stablehlo.exponential %shifted : $S
  %sum = stablehlo.reduce(%powers init: %zero) applies stablehlo.add across dimensions = [2]
      : ($S, tensor<f32>) -> $R
  %sums = stablehlo.broadcast_in_dim %sum, dims = [0, 1] : ($R) -> $S
  %shares = stablehlo.divide %powers, %sums : $S
  %weights = stablehlo.convert %shares : ($S) -> $W
  %out = stablehlo.dot_general %weights, %v, batching_dims = [0] x [0], contracting_dims = [2] x [1]
      : ($W, $T) -> $T
  return %out : $T
})";
  auto expected = [element, tokens](const Inputs& in, int64_t i) {
    int64_t query = i / kWidth, first_key = query / tokens * tokens;
    Sum weighted, powers;
    for (int64_t key = first_key; key < first_key + tokens; ++key) {
      double score = 0;
      for (int k = 0; k < kWidth; ++k) {
        score += in[0].number(query * kWidth + k) * in[1].number(key * kWidth + k);
      }
      double power = std::exp(score * kScale);
      powers.add(power);
      weighted.add(power * in[2].number(key * kWidth + i % kWidth));
    }
    auto [value, tolerance] = weighted.within(2 * precision(element));  // Weights are rounded too.
    return Expected{value / powers.total(), tolerance / powers.total()};
  };
  return {cat(kHeads, " heads of ", kWidth, ", ", tokens, " tokens"),
          fill_in(kProgram, {{"$T", tensor({kHeads, tokens, kWidth}, element)},
                             {"$S", tensor({kHeads, tokens, tokens}, ElementType::F32)},
                             {"$W", tensor({kHeads, tokens, tokens}, element)},
                             {"$R", tensor({kHeads, tokens}, ElementType::F32)},
                             {"$FACTOR", cat(kScale)}}),
          4.0 * kHeads * tokens * tokens * kWidth, expected};
}

// No two scatters are fused.
Problem chain(ElementType element, int64_t length) {
  constexpr const char* kLink = R"(
  %x$NEXT = "stablehlo.scatter"(%x$LAST, %where, %step) <{
      scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [0],
          scatter_dims_to_operand_dims = [0]>, unique_indices = true}> ({
    ^bb0(%a: tensor<$E>, %b: tensor<$E>):
      %sum = stablehlo.add %a, %b : tensor<$E>
      stablehlo.return %sum : tensor<$E>
  }) : ($T, tensor<1xi32>, $T) -> $T)";
  std::string program = R"(
func.func @main(%x0: $T, %step: $T) -> $T {
  %where = stablehlo.constant dense<0> : tensor<1xi32>)";
  for (int64_t i = 0; i < length; ++i) {
    program += fill_in(kLink, {{"$LAST", cat(i)}, {"$NEXT", cat(i + 1)}});
  }
  program += cat("\n  return %x", length, " : $T\n}");
  auto expected = [element, length](const Inputs& in, int64_t i) {
    Sum sum;
    sum.add(in[0].number(i));
    for (int64_t link = 0; link < length; ++link) sum.add(in[1].number(i));
    return sum.within(precision(element));
  };
  return {cat("a chain of ", length),
          fill_in(program, {{"$T", tensor({8}, element)}, {"$E", cat(element)}}), 0, expected};
}

std::vector<Workload> workloads() {
  using enum Workload::Measure;
  using enum ElementType;
  std::vector<Workload> all = {{"bandwidth", Bandwidth, F32, 128, 8192, addition}};
  for (ElementType element : {F32, F16, BF16, I8}) {
    all.push_back({cat("matmul ", element), Operations, element, 64, 8192, product});
  }
  all.push_back({"attention f16", Operations, F16, 16, 8192, attention});
  all.push_back({"launch", Launch, F32, 64, 1024, chain});
  all.push_back({"call", Call, F32, 1, 1, addition});
  return all;
}

}  // namespace kermes::commands
