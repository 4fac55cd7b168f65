#include "ir/attributes.h"

#include "support/text.h"

namespace kermes::ir {
namespace {

std::string describe(None) { return ""; }
std::string describe(const Position& a) { return cat(a.index); }
std::string describe(const Scalar& a) { return cat(a); }
std::string describe(const Bytes& data) { return cat('<', data->size(), " bytes>"); }
std::string describe(const Along& a) { return cat(a.dim); }
std::string describe(const Broadcasting& a) { return cat(a.mapping); }
std::string describe(const Permutation& a) { return cat(a.order); }
std::string describe(const Reversal& a) { return cat(a.dims); }
std::string describe(const Slicing& a) { return cat("from ", a.starts, " by ", a.strides); }
std::string describe(const Windowing& a) { return cat("by ", a.strides, " dilated ", a.dilations); }
std::string describe(const ReducedDims& a) { return cat(a.dims); }
std::string describe(const AttentionRoles& a) {
  return cat(a.roles, a.is_partial ? " partial" : "");
}
std::string describe(const ScoreSums& a) {
  return cat(a.products, " products, ", a.values, " values", a.is_maximum ? ", maximum" : "");
}
std::string describe(const Scanning& a) { return a.is_reversed ? "reversed" : ""; }
std::string describe(const BitonicStage& a) { return a.is_last_merge ? "merge" : ""; }
std::string describe(const Sorting& a) { return cat("along ", a.dim, " keeping ", a.kept); }
std::string describe(const Callee& a) {
  return cat('@', a.target, a.has_effects ? " effects" : "");
}
std::string describe(const Placement& a) {
  return a == Placement{}                      ? ""
         : a.memory == Placement::Memory::Host ? "to the host"
                                               : "to the device";
}
std::string describe(const Trips& a) { return a.count ? cat(*a.count) : ""; }
std::string describe(const Channel& a) { return cat(a.id); }
std::string describe(const SizedDims& a) { return cat(a.dims); }
std::string describe(const ShardingPtr& a) { return to_string(*a); }
std::string describe(const ShardGroupId& a) { return cat(a.id); }
std::string describe(const RoutingPtr& a) { return to_string(*a); }

std::string describe(const Padding& a) {
  return cat("low ", a.low, " high ", a.high, " interior ", a.interior);
}

std::string describe(const Indexing& a) {
  return cat("window ", a.window_dims, "->", a.window_operand_dims, " starts ", a.start_dims,
             " batch ", a.index_batch_dims, "->", a.operand_batch_dims, a.unique ? " unique" : "");
}

// Empty for the default, and else with a space after it.
std::string describe(const Precision& a) {
  if (a.algorithm) {
    return cat("as ", kPrecisionFormats[static_cast<int>(a.algorithm->parts)], " x",
               a.algorithm->products, ' ');
  }
  return a == Precision{} ? "" : cat(kPrecisionLevels[static_cast<int>(a.level)], ' ');
}

std::string describe(const Contraction& a) {
  return cat(describe(a.precision), a.lhs, " x ", a.rhs);
}

std::string describe(const ConvolutionPtr& a) {
  const Window& w = a->window;
  return cat(describe(a->precision), a->input, " x ", a->kernel, " -> ", a->output, " by ",
             w.strides, " low ", w.low, " high ", w.high, " dilated ", w.base_dilations, " x ",
             w.dilations, " reversed ", a->reversed, " groups ", a->feature_groups, " x ",
             a->batch_groups);
}

std::string describe(const Routine& a) {
  switch (a.name) {
    using enum Routine::Name;
    case Cholesky:
      return "cholesky";
    case CholeskyUpdate:
      return "cholesky_update";
    case SolveLower:
      return "solve_lower";
    case SolveUpper:
      return "solve_upper";
    case SolveUnitLower:
      return "solve_unit_lower";
    case SolveUnitUpper:
      return "solve_unit_upper";
    case SolveTridiagonal:
      return "solve_tridiagonal";
    case Lu:
      return "lu";
    case PivotsToPermutation:
      return "pivots_to_permutation";
    case Qr:
      return "qr";
    case PivotedQr:
      return "pivoted_qr";
    case Hessenberg:
      return "hessenberg";
    case FormQ:
      return "form_q";
    case MultiplyByQ:
      return "multiply_by_q";
    case MultiplyByAdjointOfQ:
      return "multiply_by_adjoint_of_q";
    case Eigh:
      return "eigh";
    case SingularValues:
      return "singular_values";
    case Svd:
      return "svd";
  }
  return "";
}

std::string describe(const LapackCall& a) {
  return cat(describe(a.routine), a.triangle_by_rows ? " triangle by rows" : "",
             a.sides_by_rows ? " sides by rows" : "");
}

}  // namespace

std::string to_string(const Attribute& attribute) {
  return std::visit([](const auto& a) { return describe(a); }, attribute);
}

}  // namespace kermes::ir
