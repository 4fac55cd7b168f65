#include "codegen/arithmetic.h"

#include <llvm/IR/Module.h>

#include <algorithm>
#include <cmath>

#include "support/error.h"

namespace kermes::codegen {
namespace {

using ir::ElementType;
using ir::Opcode;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

// Writes ops on operands of one number of lanes.
class Arithmetic {
 public:
  Arithmetic(LlvmBuilder& b, TargetLowering& target, int lanes)
      : b_(b), target_(target), lanes_(lanes) {}

  Value* integer_op(Opcode opcode, bool is_signed, LlvmValues in) {
    Value* x = in.front();
    Value* y = in.back();
    switch (opcode) {
      case Opcode::Abs:
        return is_signed ? b_.CreateBinaryIntrinsic(intrinsic::abs, x, b_.getFalse()) : x;
      case Opcode::Neg:
        return b_.CreateNeg(x);
      case Opcode::Not:
        return b_.CreateNot(x);
      case Opcode::Popcount:
        return b_.CreateUnaryIntrinsic(intrinsic::ctpop, x);
      case Opcode::LeadingZeros:
        return b_.CreateBinaryIntrinsic(intrinsic::ctlz, x, b_.getFalse());
      case Opcode::Add:
        return b_.CreateAdd(x, y);
      case Opcode::Sub:
        return b_.CreateSub(x, y);
      case Opcode::Mul:
        return b_.CreateMul(x, y);
      case Opcode::Div:
      case Opcode::Rem:
        return divide(opcode, is_signed, x, y);
      case Opcode::Min:
        return b_.CreateBinaryIntrinsic(is_signed ? intrinsic::smin : intrinsic::umin, x, y);
      case Opcode::Max:
        return b_.CreateBinaryIntrinsic(is_signed ? intrinsic::smax : intrinsic::umax, x, y);
      case Opcode::And:
        return b_.CreateAnd(x, y);
      case Opcode::Or:
        return b_.CreateOr(x, y);
      case Opcode::Xor:
        return b_.CreateXor(x, y);
      case Opcode::ShiftLeft:
        return shift(llvm::Instruction::Shl, x, y);
      case Opcode::ShiftRight:
        return shift(llvm::Instruction::LShr, x, y);
      case Opcode::ShiftRightSigned:
        return b_.CreateAShr(x, b_.CreateBinaryIntrinsic(intrinsic::umin, y, top_bit(y)));
      case Opcode::Equal:
        return b_.CreateICmpEQ(x, y);
      case Opcode::NotEqual:
        return b_.CreateICmpNE(x, y);
      case Opcode::Less:
        return is_signed ? b_.CreateICmpSLT(x, y) : b_.CreateICmpULT(x, y);
      case Opcode::LessEqual:
        return is_signed ? b_.CreateICmpSLE(x, y) : b_.CreateICmpULE(x, y);
      default:
        internal_error(cat(opcode, " of integers"));
    }
  }

  Value* float_op(Opcode opcode, LlvmValues in) {
    Value* x = in.front();
    Value* y = in.back();
    switch (opcode) {
      case Opcode::Abs:
        return magnitude(x);
      case Opcode::Neg:
        return b_.CreateFNeg(x);
      case Opcode::Floor:
        return b_.CreateUnaryIntrinsic(intrinsic::floor, x);
      case Opcode::Ceil:
        return b_.CreateUnaryIntrinsic(intrinsic::ceil, x);
      case Opcode::RoundEven:
        return b_.CreateUnaryIntrinsic(intrinsic::roundeven, x);
      case Opcode::RoundAway:
        return b_.CreateUnaryIntrinsic(intrinsic::round, x);
      case Opcode::Add:
        return b_.CreateFAdd(x, y);
      case Opcode::Sub:
        return b_.CreateFSub(x, y);
      case Opcode::Mul:
        return b_.CreateFMul(x, y);
      case Opcode::Div:
        return b_.CreateFDiv(x, y);
      case Opcode::Min:
      case Opcode::Max:
        return extremum(opcode == Opcode::Max, x, y);
      case Opcode::Equal:
        return b_.CreateFCmpOEQ(x, y);
      case Opcode::NotEqual:
        return b_.CreateFCmpUNE(x, y);
      case Opcode::Less:
        return b_.CreateFCmpOLT(x, y);
      case Opcode::LessEqual:
        return b_.CreateFCmpOLE(x, y);
      case Opcode::Sqrt:
        return b_.CreateUnaryIntrinsic(intrinsic::sqrt, x);
      case Opcode::Rsqrt:
        return b_.CreateFDiv(real(x, 1), b_.CreateUnaryIntrinsic(intrinsic::sqrt, x));
      case Opcode::Rem:
        return target_.call_library(b_, "fmod", in);
      default:
        KERMES_CHECK(kind(opcode) == ir::OpKind::Function);
        return target_.call_library(b_, to_string(opcode), in);
    }
  }

  Value* convert(Value* x, ElementType from, ElementType to) {
    if (from == to) return x;
    if (from == ElementType::F16) return convert(from_f16(x), ElementType::F32, to);
    if (from == ElementType::BF16) return convert(from_bf16(x), ElementType::F32, to);
    if (to == ElementType::BF16 && is_integer(from) && byte_size(from) == 1)
      return upper_half(as_bits(convert(x, from, ElementType::F32)));  // It is exact.
    if (to == ElementType::F16 || to == ElementType::BF16) {
      x = from == ElementType::F64 ? round_to_odd(x) : convert(x, from, ElementType::F32);
      return to == ElementType::F16 ? to_f16(x) : to_bf16(x);
    }
    if (is_float(from)) {
      if (to == ElementType::Bool) return b_.CreateFCmpUNE(x, real(x, 0));
      return is_float(to) ? b_.CreateFPCast(x, type(to)) : saturate(x, to);
    }
    if (to == ElementType::Bool) return b_.CreateIsNotNull(x);
    if (!is_float(to)) return b_.CreateIntCast(x, type(to), is_signed(from));
    return is_signed(from) ? b_.CreateSIToFP(x, type(to)) : b_.CreateUIToFP(x, type(to));
  }

  // For an F32 that, if it is a NaN, has no bits in its lower half, and so stays one.
  Value* plainly_to_bf16(Value* x) {
    return b_.CreateTrunc(drop_bits(as_bits(x), 16), type(ElementType::U16));
  }

 private:
  llvm::Type* type(ElementType element) { return register_type(b_, {element, lanes_}); }
  static Value* like(Value* x, int64_t value) {
    return llvm::ConstantInt::get(x->getType(), value, /*IsSigned=*/value < 0);
  }
  static Value* real(Value* x, double value) { return llvm::ConstantFP::get(x->getType(), value); }
  static Value* top_bit(Value* x) { return like(x, x->getType()->getScalarSizeInBits() - 1); }
  Value* magnitude(Value* x) { return b_.CreateUnaryIntrinsic(intrinsic::fabs, x); }
  Value* as_bits(Value* x) { return b_.CreateBitCast(x, bits_type(x->getType())); }
  Value* as_f32(Value* bits) { return b_.CreateBitCast(bits, type(ElementType::F32)); }

  Value* shift(llvm::Instruction::BinaryOps direction, Value* x, Value* count) {
    Value* fits = b_.CreateICmpULE(count, top_bit(count));
    // Unmasked, LLVM leaves the test to NVIDIA's instruction, which sees 32 bits of the count.
    if (x->getType()->isIntOrIntVectorTy(64)) count = b_.CreateAnd(count, top_bit(count));
    return b_.CreateSelect(fits, b_.CreateBinOp(direction, x, count), like(x, 0));
  }

  // Dividing by 1 instead gives the lowest integer over -1 its quotient and its remainder.
  Value* divide(Opcode opcode, bool is_signed, Value* x, Value* y) {
    Value* by_zero = b_.CreateIsNull(y);
    Value* traps = by_zero;
    if (is_signed) {
      Value* lowest = b_.CreateShl(like(x, 1), top_bit(x));
      Value* is_lowest = b_.CreateICmpEQ(x, lowest);
      traps = b_.CreateOr(traps, b_.CreateAnd(is_lowest, b_.CreateICmpEQ(y, like(y, -1))));
    }
    y = b_.CreateSelect(traps, like(y, 1), y);
    if (opcode == Opcode::Rem) {
      return b_.CreateSelect(by_zero, x, is_signed ? b_.CreateSRem(x, y) : b_.CreateURem(x, y));
    }
    return b_.CreateSelect(by_zero, like(x, -1),
                           is_signed ? b_.CreateSDiv(x, y) : b_.CreateUDiv(x, y));
  }

  // Against a constant, as in a ReLU or a clamp, one comparison settles NaN and zeros too.
  Value* extremum(bool is_max, Value* x, Value* y) {
    if (llvm::isa<llvm::Constant>(x)) std::swap(x, y);
    auto* known = llvm::dyn_cast<llvm::Constant>(y);
    if (known && lanes_ > 1) known = known->getSplatValue();
    auto* bound = llvm::dyn_cast_or_null<llvm::ConstantFP>(known);
    if (!bound || bound->isNaN()) {
      return b_.CreateBinaryIntrinsic(is_max ? intrinsic::maximum : intrinsic::minimum, x, y);
    }
    bool wins_ties = bound->isZero() && bound->isNegative() != is_max;
    auto beyond = is_max ? llvm::CmpInst::FCMP_OLT : llvm::CmpInst::FCMP_OGT;
    if (wins_ties) beyond = llvm::CmpInst::getNonStrictPredicate(beyond);
    return b_.CreateSelect(b_.CreateFCmp(beyond, x, y), y, x);
  }

  // LLVM's own saturating conversion takes vectors apart on x86.
  Value* saturate(Value* x, ElementType to) {
    int value_bits = 8 * byte_size(to) - is_signed(to);
    double limit = std::ldexp(1, value_bits);
    Value* n = is_signed(to) ? b_.CreateFPToSI(x, type(to)) : b_.CreateFPToUI(x, type(to));
    Value* highest = like(n, ir::Scalar::highest(to).as_integer());
    n = b_.CreateSelect(b_.CreateFCmpOGE(x, real(x, limit)), highest, n);
    if (!is_signed(to)) return b_.CreateSelect(b_.CreateFCmpOGT(x, real(x, 0)), n, like(n, 0));
    n = b_.CreateSelect(b_.CreateFCmpOLT(x, real(x, -limit)), b_.CreateNot(highest), n);
    return b_.CreateSelect(b_.CreateFCmpORD(x, x), n, like(n, 0));
  }

  // F64 to F32, towards zero, with the last bit set if anything was lost. Rounding this again to
  // a narrower float gives what rounding the F64 once would.
  Value* round_to_odd(Value* x) {
    Value* nearest = b_.CreateFPTrunc(x, type(ElementType::F32));
    Value* back = b_.CreateFPExt(nearest, x->getType());
    Value* bits = as_bits(nearest);
    Value* size = magnitude(x);
    Value* overshot = b_.CreateFCmpOGT(magnitude(back), size);
    bits = b_.CreateSub(bits, b_.CreateZExt(overshot, bits->getType()));
    return as_f32(b_.CreateOr(bits, b_.CreateZExt(b_.CreateFCmpONE(back, x), bits->getType())));
  }

  // Shifts right, rounding to nearest even.
  Value* drop_bits(Value* bits, int count) {
    Value* is_odd = b_.CreateAnd(b_.CreateLShr(bits, count), 1);
    Value* nudge = b_.CreateAdd(is_odd, like(bits, (1 << (count - 1)) - 1));
    return b_.CreateLShr(b_.CreateAdd(bits, nudge), count);
  }

  Value* from_bf16(Value* x) {
    return as_f32(b_.CreateShl(b_.CreateZExt(x, type(ElementType::U32)), 16));
  }

  Value* upper_half(Value* bits) {
    return b_.CreateTrunc(b_.CreateLShr(bits, 16), type(ElementType::U16));
  }

  Value* to_bf16(Value* x) {
    Value* rounded = drop_bits(as_bits(x), 16);
    Value* quiet = b_.CreateOr(b_.CreateLShr(as_bits(x), 16), 0x40);
    return b_.CreateTrunc(b_.CreateSelect(b_.CreateFCmpUNO(x, x), quiet, rounded),
                          type(ElementType::U16));
  }

  llvm::Type* half_type() { return type(ElementType::F16)->getWithNewType(b_.getHalfTy()); }

  // Stops LLVM from narrowing F32 arithmetic to F16, which x86 then does one lane at a time.
  Value* fenced(Value* x) {
    if (target_.f16_support() == F16Support::Arithmetic) return x;
    return b_.CreateArithmeticFence(x, x->getType());
  }

  Value* from_f16(Value* x) {
    if (target_.f16_support() != F16Support::None) {
      return fenced(b_.CreateFPExt(b_.CreateBitCast(x, half_type()), type(ElementType::F32)));
    }
    Value* bits = b_.CreateZExt(x, type(ElementType::U32));
    Value* size = b_.CreateShl(b_.CreateAnd(bits, 0x7fff), 13);
    Value* unscaled = as_f32(size);
    Value* finite = as_bits(b_.CreateFMul(unscaled, real(unscaled, 0x1p112)));
    Value* special = b_.CreateOr(size, kF32Infinity);
    Value* is_finite = b_.CreateICmpULT(size, like(size, kF16Infinity << 13));
    Value* sign = b_.CreateShl(b_.CreateAnd(bits, 0x8000), 16);
    return as_f32(b_.CreateOr(b_.CreateSelect(is_finite, finite, special), sign));
  }

  Value* to_f16(Value* x) {
    if (target_.f16_support() == F16Support::Arithmetic) {
      // As x * 1 - 0, which changes nothing, AMD's v_fma_mix rounds it straight into either half of
      // a register. Left alone, LLVM would round a product as a * b + 0, and lose a zero's sign.
      auto opaque = [&](double number) {
        return b_.CreateArithmeticFence(llvm::ConstantFP::get(b_.getFloatTy(), number),
                                        b_.getFloatTy());
      };
      Value *one = opaque(1), *zero = opaque(-0.0);
      return as_bits(from_lanes(b_, lanes_, [&](int lane) {
        return b_.CreateFPTrunc(b_.CreateFMA(lane_of(b_, x, lane), one, zero), b_.getHalfTy());
      }));
    }
    if (target_.f16_support() != F16Support::None)
      return as_bits(b_.CreateFPTrunc(fenced(x), half_type()));
    Value* size = magnitude(x);
    Value* bits = as_bits(size);
    Value* normal = drop_bits(b_.CreateSub(bits, like(bits, 112 << 23)), 13);
    // The last place of 0.5 in F32 is the smallest F16, so this addition does the rounding.
    Value* half = real(x, 0.5);
    Value* denormal = b_.CreateSub(as_bits(b_.CreateFAdd(size, half)), as_bits(half));
    Value* result = b_.CreateSelect(b_.CreateFCmpOLT(size, real(x, 0x1p-14)), denormal, normal);
    result =
        b_.CreateSelect(b_.CreateFCmpOGE(size, real(x, 0x1p16)), like(bits, kF16Infinity), result);
    result = b_.CreateSelect(b_.CreateFCmpUNO(x, x), like(bits, kF16Nan), result);
    Value* sign = b_.CreateAnd(b_.CreateLShr(as_bits(x), 16), 0x8000);
    return b_.CreateTrunc(b_.CreateOr(result, sign), type(ElementType::U16));
  }

  static constexpr int64_t kF16Infinity = 0x7c00;
  static constexpr int64_t kF16Nan = 0x7e00;
  static constexpr int64_t kF32Infinity = 0x7f800000;

  LlvmBuilder& b_;
  TargetLowering& target_;
  int lanes_;
};

// Whether it is one step of arithmetic on BF16 numbers. On x86 a NaN is then one of those, or the
// default.
bool is_of_bf16(const kernel::Instruction& x) {
  auto is_widened = [](kernel::Value y) {
    return y->op == kernel::Op::Math && y->math == Opcode::Convert &&
           y->operands[0]->type.element == ElementType::BF16;
  };
  bool is_arithmetic = x.math == Opcode::Add || x.math == Opcode::Sub || x.math == Opcode::Mul ||
                       x.math == Opcode::Div;
  return x.op == kernel::Op::Math && is_arithmetic && x.type.element == ElementType::F32 &&
         std::ranges::all_of(x.operands, [&](kernel::Value y) {
           return is_widened(y->op == kernel::Op::Splat ? y->operands[0] : y);
         });
}

}  // namespace

Value* emit_math(LlvmBuilder& b, TargetLowering& target, const kernel::Instruction& math,
                 LlvmValues in) {
  Arithmetic arithmetic(b, target, math.type.lanes);
  ElementType element = math.operands.back()->type.element;
  switch (math.math) {
    case Opcode::Select:
      return b.CreateSelect(in[0], in[1], in[2]);
    case Opcode::Bitcast:
      return b.CreateBitCast(in[0], register_type(b, math.type));
    case Opcode::Convert:
      if (math.type.element == ElementType::BF16 && is_of_bf16(*math.operands[0]) &&
          b.GetInsertBlock()->getModule()->getTargetTriple().isX86()) {
        return arithmetic.plainly_to_bf16(in[0]);
      }
      return arithmetic.convert(in[0], element, math.type.element);
    default:
      return is_float(element) ? arithmetic.float_op(math.math, in)
                               : arithmetic.integer_op(math.math, is_signed(element), in);
  }
}

}  // namespace kermes::codegen
