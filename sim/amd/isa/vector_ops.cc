#include "isa/vector_ops.h"

namespace kermes::sim::isa {

VectorOps::VectorOps()
    : has_avx2_(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                __builtin_cpu_supports("bmi2")) {
  add_integer_ops(*this);
  add_float_ops(*this);
  add_extrema(*this);
  add_dot_products(*this);
  add_conversions(*this);
}

const VectorOps& VectorOps::all() {
  // Never destroyed: kernels may still be running while the process exits.
  static const VectorOps& ops = *new VectorOps;
  return ops;
}

const VectorOp* VectorOps::find(const std::string& name) const {
  const auto found = ops_.find(name);
  return found == ops_.end() ? nullptr : &found->second;
}

void VectorOps::insert(std::string_view names, const VectorOp& op) {
  for (std::string_view pattern : split(names, " ")) {
    std::string name = "v_" + std::string(pattern);
    if (const size_t star = name.find('*'); star != std::string::npos) name.replace(star, 1, type_);
    ops_[name] = op;
  }
}

void VectorOps::insert_compares(std::string_view predicates, VectorOp op) {
  for (std::string_view predicate : split(predicates, " ")) {
    for (const char* prefix : {"cmp_", "cmpx_"}) insert(prefix + std::string(predicate) + "_*", op);
    ++op.variant;
  }
}

}  // namespace kermes::sim::isa
