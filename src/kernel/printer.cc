#include "kernel/kernel.h"
#include "support/text.h"

namespace kermes::kernel {
namespace {

// Constants and index arithmetic are printed where they are used, so that addresses read as
// expressions.
class Printer {
 public:
  explicit Printer(const Kernel& kernel) : kernel_(kernel) {}

  std::string block(const Block& instructions, const std::string& indent) const {
    std::string text = "{\n";
    for (const auto& instruction : instructions) {
      std::string line = statement(*instruction, indent + "  ");
      if (!line.empty()) text += cat(indent, "  ", line, '\n');
    }
    return text + indent + '}';
  }

 private:
  std::string name(Value x) const {
    auto operand = [&](int i) { return name(x->operands[i]); };
    auto factor = [&] {
      return x->operands[0]->op == Op::IndexAdd ? '(' + operand(0) + ')' : operand(0);
    };
    switch (x->op) {
      case Op::Constant:
        return to_string(x->constant);
      case Op::IndexAdd:
        return cat(operand(0), " + ", operand(1));
      case Op::IndexMul:
        return cat(factor(), " * ", operand(1));
      case Op::IndexDiv:
        return cat(factor(), " / ", operand(1));
      case Op::IndexRem:
        return cat(factor(), " % ", operand(1));
      case Op::Splat:
        return cat("splat(", operand(0), ')');
      case Op::Lanes:
        return cat("lanes(", x->type.lanes, ')');
      case Op::Address:
        return cat('&', kernel_.arrays[x->array].name, '[', operand(0), ']');
      case Op::GroupId:
        return "group";
      case Op::ThreadId:
        return "thread";
      default:
        return cat(x->op == Op::Loop ? 'i' : x->op == Op::Variable ? 'v' : '%', x->id);
    }
  }

  std::string statement(const Instruction& x, const std::string& indent) const {
    std::vector<std::string> in;
    for (Value operand : x.operands) in.push_back(name(operand));
    auto define = [&](const auto&... parts) {
      return cat(name(&x), ": ", x.type, " = ", parts...);
    };
    auto element = [&] { return cat(kernel_.arrays[x.array].name, '[', in[0], ']'); };
    switch (x.op) {
      case Op::Math:
        return define(x.math, '(', join(in), ')');
      case Op::MulAdd:
        return define("mul_add(", join(in), ')');
      case Op::Shuffle:
        return define("shuffle(", join(in), ')', x.picks);
      case Op::Join:
        return define("join(", join(in), ')');
      case Op::Load:
      case Op::Gather:
        return define(x.op == Op::Gather ? "gather " : "", element(),
                      in.size() > 1 ? " if " + in[1] : "");
      case Op::Store:
        return cat(element(), " = ", in[1]);
      case Op::Prefetch:
        return "prefetch " + element();
      case Op::Variable:
        return "var " + define(in[0]);
      case Op::Get:
        return define(in[0]);
      case Op::Set:
        return cat(in[0], " = ", in[1]);
      case Op::Loop:
        return cat("for ", name(&x), " < ", in[0], ' ', block(x.body, indent));
      case Op::If:
        return cat("if ", in[0], ' ', block(x.body, indent),
                   x.otherwise.empty() ? "" : " else " + block(x.otherwise, indent));
      case Op::Repeat:
        return cat("do ", block(x.body, indent), " while ", in[0]);
      case Op::Subroutine:
        return "subroutine " + block(x.body, indent);
      case Op::Microkernel: {
        const Microkernel& tile = kernel_.microkernels[x.number];
        return cat(tile.instruction->mnemonic, ' ', tile.rows, 'x', tile.vectors, 'x', tile.unroll,
                   '(', join(in), ')');
      }
      case Op::Barrier:
        return "barrier";
      case Op::FullBarrier:
        return "full_barrier";
      case Op::ExchangeLanes:
        return define(in[0], " of lane ^ ", x.number);
      case Op::Larger:
        return define("larger(", join(in), ')');
      case Op::Exp2:
        return define("exp2(", in[0], ')');
      case Op::CompareExchange:
        return define("compare_exchange(", element(), ", ", in[1], ", ", in[2], ')');
      case Op::AtomicExchange:
        return define("atomic_exchange(", element(), ", ", in[1], ')');
      case Op::AtomicAdd:
        return cat("atomic ", element(), " += ", in[1]);
      case Op::Matrix:
        return define(x.name, '(', join(in), ')');
      case Op::Copy:
        return cat("copy ", element(), " = ", in[1]);
      case Op::AwaitCopies:
        return "await_copies";
      case Op::Fence:
        return "fence";
      default:
        return "";
    }
  }

  const Kernel& kernel_;
};

}  // namespace

std::string to_string(const Type& type) {
  return type.lanes == 1 ? cat(type.element) : cat(type.element, 'x', type.lanes);
}

std::string to_string(const Kernel& kernel) {
  std::string text =
      cat("kernel ", kernel.name, ": ", kernel.groups, " groups of ", kernel.threads, '\n');
  for (const Array& array : kernel.arrays) {
    const char* role = array.space == Space::Shared ? "shared" : array.written ? "out" : "in";
    text += cat("  ", role, ' ', array.name, ": ", array.element, '[', array.size, "]\n");
  }
  return text + Printer(kernel).block(kernel.body, "") + '\n';
}

}  // namespace kermes::kernel
