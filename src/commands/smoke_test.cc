#include "commands/smoke_test.h"

#include <array>
#include <cstring>

#include "commands/run.h"
#include "import/import.h"

namespace kermes::commands {
namespace {

constexpr int kSize = 32;
constexpr std::string_view kProgram = R"(
func.func @main(%x: tensor<32x32xf32>) -> tensor<32xf32> {
  %square = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0]
      : (tensor<32x32xf32>, tensor<32x32xf32>) -> tensor<32x32xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sums = stablehlo.reduce(%square init: %zero) applies stablehlo.add across dimensions = [1]
      : (tensor<32x32xf32>, tensor<f32>) -> tensor<32xf32>
  return %sums : tensor<32xf32>
})";

// Small whole numbers, so that sums are exact in any order.
int element(int row, int column) { return (row * row + 3 * column) % 37 - 11; }

float expected(int row) {
  int sum = 0;
  for (int column = 0; column < kSize; ++column) {
    for (int k = 0; k < kSize; ++k) sum += element(row, k) * element(k, column);
  }
  return static_cast<float>(sum);
}

Array input() {
  Array matrix{.type = {ir::ElementType::F32, {kSize, kSize}}};
  for (int i = 0; i < kSize * kSize; ++i) {
    auto value = static_cast<float>(element(i / kSize, i % kSize));
    matrix.bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  return matrix;
}

}  // namespace

std::optional<std::string> smoke_test(const std::shared_ptr<runtime::Device>& device) {
  std::array<float, kSize> sums{};
  try {
    Outcome outcome =
        run(device, import::read_checked_program({kProgram, "smoke test"}), {input()});
    std::memcpy(sums.data(), outcome.results[0].bytes.data(), sizeof sums);
  } catch (const Error& error) {
    return error.what();
  }
  for (int row = 0; row < kSize; ++row) {
    if (sums[row] == expected(row)) continue;
    return cat("sum ", row, " is ", double{sums[row]}, ", but should be ", double{expected(row)});
  }
  return std::nullopt;
}

}  // namespace kermes::commands
