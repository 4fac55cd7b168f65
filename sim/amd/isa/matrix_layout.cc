#include "isa/matrix_layout.h"

#include <algorithm>

#include "isa/registers.h"
#include "isa/stop.h"

namespace kermes::sim::isa {
namespace {

Element element_named(std::string_view name) {
  static constexpr std::pair<std::string_view, Element> kNames[] = {
      {"iu4", Element::I4},  {"iu8", Element::I8},   {"i8", Element::I8},     {"fp8", Element::Fp8},
      {"bf8", Element::Bf8}, {"f16", Element::F16},  {"bf16", Element::Bf16}, {"i32", Element::I32},
      {"f32", Element::F32}, {"xf32", Element::F32}, {"f64", Element::F64}};
  for (const auto& [known, element] : kNames) {
    if (name == known) return element;
  }
  unsupported("a matrix of " + std::string(name));
}

// In the f8f6f4 instructions a modifier chooses each input's format.
Element element_chosen(int64_t choice) {
  if (choice > 1) unsupported("a matrix of 6-bit or 4-bit floats");
  return choice == 0 ? Element::Fp8 : Element::Bf8;
}

// Names are like v_mfma_f32_32x32x4_2b_f16, v_mfma_f32_32x32x8bf16_1k on the first two CDNAs, and
// v_wmma_f32_16x16x16_fp8_bf8.
MatrixLayout read_name(const Assembly& assembly) {
  std::vector<std::string_view> words = split(assembly.name, "_");
  const Element result = element_named(words[2]);
  const std::vector<std::string_view> sizes = split(words[3], "x");
  size_t digits = 0;
  const uint32_t side = std::stoi(std::string(sizes[0]));
  const uint32_t depth = std::stoi(std::string(sizes[2]), &digits);
  words[3] = sizes[2].substr(digits);
  words.erase(words.begin(), words.begin() + 3);
  std::erase_if(words, [](std::string_view word) { return word.empty() || word[0] <= '9'; });
  if (words[0] == "f8f6f4") {
    return {element_chosen(assembly.number("cbsz")), element_chosen(assembly.number("blgp")),
            result, side, depth};
  }
  return {element_named(words.front()), element_named(words.back()), result, side, depth};
}

void lay_out_cdna(MatrixLayout& layout, uint32_t result_registers) {
  const uint32_t side = layout.side;
  const uint32_t result_bits = width_of(layout.result);
  const uint32_t blocks = layout.blocks =
      result_registers * 32 * kMaxLanes / result_bits / (side * side);
  const uint32_t run = layout.depth * side * blocks / kMaxLanes;  // consecutive k in one lane
  // Results come in tiles of `height` rows, which lie side by side as far as the lanes go.
  const uint32_t height = layout.result == Element::F64 ? 1 : 4;
  const uint32_t tiles_across = kMaxLanes / side;
  const uint32_t blocks_across = std::max(tiles_across * height / side, 1U);
  const uint32_t tiles_of_block = tiles_across / blocks_across;
  for (uint32_t block = 0; block < blocks; ++block) {
    for (uint32_t k = 0; k < layout.depth; ++k) {
      layout.inputs.push_back({k % run * width_of(layout.a), side * (block + blocks * (k / run))});
    }
    for (uint32_t row = 0; row < side; ++row) {
      const uint32_t tile = row / height;
      const uint32_t item = row % height + tile / tiles_of_block * height +
                            block / blocks_across * side / tiles_of_block;
      layout.results.push_back({item * result_bits, side * (tile % tiles_of_block * blocks_across +
                                                            block % blocks_across)});
    }
  }
}

// A result takes a whole register even if it has 16 bits, and op_sel then picks the half.
void lay_out_rdna3(MatrixLayout& layout, uint32_t result_registers, bool high_half) {
  layout.repeats_inputs = true;
  for (uint32_t k = 0; k < layout.depth; ++k) layout.inputs.push_back({k * width_of(layout.a), 0});
  const uint32_t rows_across = 16 / result_registers;
  for (uint32_t row = 0; row < 16; ++row) {
    layout.results.push_back({row / rows_across * 32 + high_half * 16, row % rows_across * 16});
  }
}

// Wave64 has half the registers, and keeps in lanes 32 and up what wave32 has in the other half.
void lay_out_rdna4(MatrixLayout& layout, uint32_t input_registers, uint32_t result_registers) {
  const auto fold = [](uint32_t bit, uint32_t lane, uint32_t registers) {
    return Line{bit % (32 * registers), lane + bit / (32 * registers) * 32};
  };
  const uint32_t bits = width_of(layout.a);
  const uint32_t run = std::min(64 / bits, layout.depth / 2);
  for (uint32_t k = 0; k < layout.depth; ++k) {
    const uint32_t item = k % run + k / (2 * run) * run;
    layout.inputs.push_back(fold(item * bits, k / run % 2 * 16, input_registers));
  }
  for (uint32_t row = 0; row < 16; ++row) {
    layout.results.push_back(
        fold(row % 8 * width_of(layout.result), row / 8 * 16, result_registers));
  }
}

}  // namespace

MatrixLayout MatrixLayout::of(const Assembly& assembly) {
  MatrixLayout layout = read_name(assembly);
  const uint32_t result_registers = assembly.operand(0).count;
  if (assembly.has_word("mfma")) {
    lay_out_cdna(layout, result_registers);
  } else if (assembly.family->repeats_matrix_inputs) {
    lay_out_rdna3(layout, result_registers, assembly.bits("op_sel") & 4);
  } else {
    lay_out_rdna4(layout, assembly.operand(1).count, result_registers);
  }
  return layout;
}

}  // namespace kermes::sim::isa
