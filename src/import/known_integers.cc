#include "import/known_integers.h"

#include <algorithm>
#include <unordered_map>

#include "import/limits.h"
#include "import/tree.h"

namespace kermes::import {
namespace {

using ir::Dims;
using ir::Opcode;

constexpr int64_t kMaxLength = 2 * kMaxRank;  // A list of paddings.
// No product of two overflows.
constexpr int64_t kMaxFactor = INT32_MAX;

std::optional<int64_t> combine(Opcode opcode, int64_t x, int64_t y) {
  for (int64_t factor : {x, y}) {
    if (factor < -kMaxFactor || factor > kMaxFactor) return std::nullopt;
  }
  switch (opcode) {
    case Opcode::Add:
      return x + y;
    case Opcode::Sub:
      return x - y;
    case Opcode::Mul:
      return x * y;
    case Opcode::Div:
      return y == 0 ? -1 : x / y;
    case Opcode::Rem:
      return y == 0 ? x : x % y;
    case Opcode::Min:
      return std::min(x, y);
    case Opcode::Max:
      return std::max(x, y);
    default:
      return std::nullopt;
  }
}

// Element `i` of an op's result, from all the elements of its operands.
std::optional<int64_t> element(const ir::Op& op, const std::vector<Dims>& in, int64_t i) {
  switch (op.opcode) {
    case Opcode::Constant:
      return op.get<ir::Scalar>().as_integer();
    case Opcode::Literal:
      return tree::Tensor{op.type(), op.get<ir::Bytes>()}[i].as_integer();
    case Opcode::Convert:
    case Opcode::Reshape:
      return in[0][i];
    case Opcode::Neg:
      return combine(Opcode::Sub, 0, in[0][i]);
    case Opcode::Broadcast:
      if (in[0].size() == 1) return in[0][0];
      return op.type().rank() == 1 ? std::optional(in[0][i]) : std::nullopt;
    case Opcode::Slice:
      if (op.type().rank() != 1) return std::nullopt;
      return in[0][op.get<ir::Slicing>().starts[0] + i * op.get<ir::Slicing>().strides[0]];
    case Opcode::Concatenate:
      if (op.get<ir::Along>().dim != 0) return std::nullopt;
      for (const Dims& piece : in) {
        if (i < std::ssize(piece)) return piece[i];
        i -= std::ssize(piece);
      }
      return std::nullopt;
    default:
      return in.size() == 2 && ir::is_elementwise(op.opcode)
                 ? combine(op.opcode, in[0][i], in[1][i])
                 : std::nullopt;
  }
}

class Evaluator {
 public:
  std::optional<Dims> evaluate(ir::Value value, int depth) {
    if (auto found = known_.find(value); found != known_.end()) return found->second;
    const ir::Type& type = value.type();
    if (!ir::is_integer(type.element) || type.size() > kMaxLength || depth > kMaxNesting) {
      return std::nullopt;
    }
    std::vector<Dims> operands;
    for (ir::Value operand : value.op->operands) {
      std::optional<Dims> known = evaluate(operand, depth + 1);
      if (!known) return std::nullopt;
      operands.push_back(*known);
    }
    Dims elements;
    for (int64_t i = 0; i < type.size(); ++i) {
      std::optional<int64_t> exact = element(*value.op, operands, i);
      if (!exact) return std::nullopt;
      elements.push_back(ir::Scalar::of_integer(type.element, *exact).as_integer());
    }
    return known_[value] = elements;
  }

 private:
  std::unordered_map<ir::Value, Dims> known_;
};

}  // namespace

std::optional<Dims> known_integers(ir::Value value) { return Evaluator().evaluate(value, 0); }

}  // namespace kermes::import
