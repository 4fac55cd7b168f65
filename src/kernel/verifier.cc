#include "kernel/verifier.h"

#include <algorithm>
#include <bit>

#include "support/error.h"

namespace kermes::kernel {
namespace {

using ir::ElementType;
using ir::Opcode;

constexpr int kMaxThreads = 1024, kMaxWave = 64;
constexpr Type kCondition{ElementType::Bool}, kAddress{ElementType::I64};

bool is_short_float(ElementType type) { return is_float(type) && byte_size(type) == 2; }

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel) : kernel_(kernel), facts_(kernel.instruction_count) {}

  void run() {
    require(kernel_.groups >= 0 && kernel_.threads > 0 && kernel_.threads <= kMaxThreads,
            "its launch size is impossible");
    require(std::ranges::is_sorted(kernel_.arrays, {}, &Array::space),
            "its arguments must come first");
    visit(kernel_.body, /*diverges=*/false);
  }

 private:
  struct Facts {
    bool is_visible = false;
    // Known to differ between threads. What memory or a variable holds is not known to.
    bool varies = false;
  };

  // `diverges` says that only some of a workgroup's threads run the block.
  void visit(const Block& block, bool diverges) {
    for (const auto& x : block) {
      x_ = x.get();
      require(x->id >= 0 && x->id < kernel_.instruction_count && x->type.lanes > 0,
              "it is malformed");
      bool varies = x->op == Op::ThreadId;
      for (Value operand : x->operands) {
        require(
            operand && operand->id < kernel_.instruction_count && facts_[operand->id].is_visible,
            "an operand is not defined here");
        varies |= facts_[operand->id].varies && x->array < 0 && x->op != Op::Variable;
      }
      check();
      require(!diverges || (x->op != Op::Barrier && x->op != Op::FullBarrier),
              "some threads never reach this barrier");
      facts_[x->id] = {true, varies};
      visit(x->body, diverges || varies);
      visit(x->otherwise, diverges || varies);
      if (x->op == Op::Loop) facts_[x->id].is_visible = false;  // Its counter.
    }
    for (const auto& x : block) facts_[x->id].is_visible = false;
  }

  void check() const {
    const Type& type = x_->type;
    switch (x_->op) {
      case Op::Constant:
        return require(takes({}) && x_->constant.type == type.element,
                       "its value is of another type");
      case Op::Math:
        return math();
      case Op::MulAdd:
        return require(takes({type, type, type}) && is_float(type.element),
                       "it takes floats of its own type");
      case Op::Matrix:
        return require(
            count() == 3 && in(0).element == in(1).element && in(2) == type && !x_->name.empty(),
            "it takes two factors and its sums");
      case Op::IndexAdd:
      case Op::IndexMul:
      case Op::IndexDiv:
      case Op::IndexRem:
        return require(takes({type, type}) && is_signed(type.element),
                       "it takes signed integers of its own type");
      case Op::Splat:
        return require(takes({{type.element}}), "it takes a scalar");
      case Op::Shuffle:
        return require(count() == 2 && in(0) == in(1) && in(0).element == type.element &&
                           std::ssize(x_->picks) == type.lanes &&
                           std::ranges::all_of(
                               x_->picks, [&](int i) { return i >= 0 && i < 2 * in(0).lanes; }),
                       "it picks a lane that is not there");
      case Op::Join:
        return join();
      case Op::Load:
      case Op::Gather:
        access(x_->op == Op::Gather ? type.lanes : 1, type.element);
        return require(
            count() == 1 || (count() == 2 && in(1) == Type{ElementType::Bool, type.lanes}),
            "its mask must have a bool for each lane");
      case Op::Prefetch:
      case Op::Address:
        return access(1, array().element);
      case Op::Microkernel:
        return require(takes({kAddress, kAddress, {kernel_.index_type}, kAddress, kCondition}) &&
                           x_->number < std::ssize(kernel_.microkernels),
                       "it takes two factors, a count, its sums and a bool");
      case Op::Store:
        return write(2);
      case Op::Copy:
        write(2);
        return require(array().space == Space::Shared && x_->operands[1]->op == Op::Load,
                       "it must take a load to a shared array");
      case Op::CompareExchange:
        write(3);
        return require(type.lanes == 1 && in(1) == type && in(2) == type,
                       "it takes scalars of its own type");
      case Op::AtomicExchange:
      case Op::AtomicAdd:
        write(2);
        return require(in(1).lanes == 1 && byte_size(in(1).element) >= 4,
                       "it takes a scalar of 32 or 64 bits");
      case Op::Variable:
      case Op::Exp2:
        return require(takes({type}), "it takes a value of its own type");
      case Op::Larger:
        return require(takes({type, type}) && type.element == ElementType::F32, "it takes two f32");
      case Op::ExchangeLanes:
        return require(takes({type}) && x_->number > 0 && x_->number < kMaxWave,
                       "it takes a value, and a distance within a wave");
      case Op::Get:
        return require(takes({type}) && is_variable(), "it takes a variable");
      case Op::Set:
        return require(count() == 2 && in(0) == in(1) && is_variable(),
                       "it takes a variable, and a value of its type");
      case Op::Loop:
        return require(takes({{kernel_.index_type}}), "its count must be an index");
      case Op::If:
        return require(takes({kCondition}), "its condition must be one bool");
      case Op::Repeat:
        return require(takes({kCondition}) && is_variable(), "it takes a variable of one bool");
      case Op::Lanes:
      case Op::GroupId:
      case Op::ThreadId:
      case Op::Subroutine:
      case Op::Barrier:
      case Op::FullBarrier:
      case Op::AwaitCopies:
      case Op::Fence:
        return require(takes({}), "it takes no operand");
    }
  }

  void math() const {
    Opcode opcode = x_->math;
    require(is_elementwise(opcode) && count() == arity(opcode), "it has the wrong operands");
    const Type &last = in(count() - 1), &type = x_->type;
    if (opcode == Opcode::Bitcast) {
      return require(last.lanes * byte_size(last.element) == type.lanes * byte_size(type.element),
                     "the widths must agree");
    }
    require(last.lanes == type.lanes, "the lanes must agree");
    if (opcode == Opcode::Convert) return;
    if (opcode == Opcode::Select)
      return require(takes({{ElementType::Bool, type.lanes}, type, type}), "the types must agree");
    require(in(0) == last && accepts(opcode, last.element) && !is_short_float(last.element),
            "it is not defined for these types");
    require(
        type.element == (kind(opcode) == ir::OpKind::Comparison ? ElementType::Bool : last.element),
        "its result is of the wrong type");
  }

  void join() const {
    int lanes = 0;
    for (Value part : x_->operands) {
      require(part->type.element == x_->type.element, "the types must agree");
      lanes += part->type.lanes;
    }
    require(lanes == x_->type.lanes, "the lanes must add up");
  }

  void access(int offsets, ElementType element) const {
    require(array().element == element, "the array holds another type");
    require(count() > 0 && in(0).lanes == offsets && is_signed(in(0).element),
            "its offset must be an index");
    require(std::has_single_bit<unsigned>(x_->alignment), "its alignment must be a power of two");
  }

  void write(int operands) const {
    require(count() == operands, "it has the wrong operands");
    access(1, in(1).element);
    require(array().written, "the array is not marked as written");
  }

  const Array& array() const {
    require(x_->array >= 0 && x_->array < std::ssize(kernel_.arrays), "it names no array");
    return kernel_.arrays[x_->array];
  }

  int count() const { return static_cast<int>(x_->operands.size()); }
  const Type& in(int i) const { return x_->operands[i]->type; }
  bool is_variable() const { return x_->operands[0]->op == Op::Variable; }
  bool takes(std::initializer_list<Type> types) const {
    return std::ranges::equal(x_->operands, types, {}, &Instruction::type);
  }

  void require(bool holds, const char* rule) const {
    if (holds) return;
    internal_error(
        cat("kernel ", kernel_.name, x_ ? cat(", instruction ", x_->id) : "", ": ", rule));
  }

  const Kernel& kernel_;
  std::vector<Facts> facts_;  // By id.
  const Instruction* x_ = nullptr;
};

}  // namespace

void verify(const Kernel& kernel) { Verifier(kernel).run(); }

}  // namespace kermes::kernel
