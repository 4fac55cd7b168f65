// The places of fragments' elements, as the PTX manual gives them under "Matrix Fragments for mma".

#include <bit>

#include "ptx/launch.h"

namespace ptx {
namespace {

struct Place {
  int row, column;
};

// Of element `i` in a lane, whose number is `4 * group + member`.
using Fragment = Place (*)(int group, int member, int i);

struct Form {
  std::string_view shape;
  int operand_bits;
  int depth;
  Fragment a, b;
};

constexpr Form kForms[] = {
    {"m8n8k4", 64, 4, [](int group, int member, int) { return Place{group, member}; },
     [](int group, int member, int) { return Place{member, group}; }},
    {"m8n8k16", 8, 16, [](int group, int member, int i) { return Place{group, member * 4 + i}; },
     [](int group, int member, int i) { return Place{member * 4 + i, group}; }},
    {"m16n8k8", 16, 8,
     [](int group, int member, int i) {
       return Place{i < 2 ? group : group + 8, member * 2 + (i & 1)};
     },
     [](int group, int member, int i) { return Place{member * 2 + i, group}; }},
    {"m16n8k16", 16, 16,
     [](int group, int member, int i) {
       return Place{i < 2 || (4 <= i && i < 6) ? group : group + 8,
                    member * 2 + (i & 1) + (i < 4 ? 0 : 8)};
     },
     [](int group, int member, int i) {
       return Place{member * 2 + (i & 1) + (i < 2 ? 0 : 8), group};
     }},
    {"m16n8k32", 8, 32,
     [](int group, int member, int i) {
       return Place{i < 4 || (8 <= i && i < 12) ? group : group + 8,
                    member * 4 + (i & 3) + (i < 8 ? 0 : 16)};
     },
     [](int group, int member, int i) {
       return Place{member * 4 + (i & 3) + (i < 4 ? 0 : 16), group};
     }},
};

// The same for all these shapes. Those with eight rows have two elements in a lane.
Place accumulator(int group, int member, int i) {
  return {i < 2 ? group : group + 8, member * 2 + (i & 1)};
}

int bits_of(const std::string& type) {
  return std::stoi(type.substr(type.find_first_of("123468")));
}

double value_of(const std::string& type, Word word) {
  if (type == "f64") return std::bit_cast<double>(word);
  if (type == "f32") return std::bit_cast<float>(static_cast<uint32_t>(word));
  if (type == "bf16") return std::bit_cast<float>(static_cast<uint32_t>(word << 16));
  if (type == "f16") return std::bit_cast<_Float16>(static_cast<uint16_t>(word));
  return static_cast<int64_t>(Type(type[0], bits_of(type)).extend(word));
}

Word word_of(const std::string& type, double value) {
  if (type == "f64") return std::bit_cast<Word>(value);
  if (type == "f32") return std::bit_cast<uint32_t>(static_cast<float>(value));
  return static_cast<int64_t>(value);
}

using Matrix = std::array<std::array<double, 32>, 32>;

Matrix collect(std::span<Word* const, kLanes> lanes, const std::vector<int>& registers,
               const std::string& type, Fragment fragment) {
  Matrix matrix{};
  int bits = bits_of(type), packed = std::max(32 / bits, 1);
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int i = 0; i < packed * std::ssize(registers); ++i) {
      auto [row, column] = fragment(lane / 4, lane % 4, i);
      matrix[row][column] = value_of(type, lanes[lane][registers[i / packed]] >> i % packed * bits);
    }
  }
  return matrix;
}

const Form& form_of(const Instruction& mma) {
  const std::vector<std::string>& name = mma.name;
  if (name.size() == 10 && name[4] == "row" && name[5] == "col" && name[6] != "f16") {
    for (const Form& form : kForms) {
      if (form.shape == name[3] && form.operand_bits == bits_of(name[7])) return form;
    }
  }
  throw Fault(Fault::Cause::Other, "an unknown form of mma: " + mma.text);
}

}  // namespace

// Its name is mma.sync.aligned.SHAPE.row.col, and then the types of D, A, B and C.
void multiply(const Instruction& mma, std::span<Word* const, kLanes> lanes) {
  const Form& form = form_of(mma);
  Matrix a = collect(lanes, mma.operands[1], mma.name[7], form.a);
  Matrix b = collect(lanes, mma.operands[2], mma.name[8], form.b);
  Matrix c = collect(lanes, mma.operands[3], mma.name[9], accumulator);
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int i = 0; int result : mma.operands[0]) {
      auto [row, column] = accumulator(lane / 4, lane % 4, i++);
      double sum = c[row][column];
      for (int k = 0; k < form.depth; ++k) sum += a[row][k] * b[k][column];
      lanes[lane][result] = word_of(mma.name[6], sum);
    }
  }
}

}  // namespace ptx
