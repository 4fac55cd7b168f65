// What each HLO opcode is in StableHLO.
#include <algorithm>

#include "import/hlo/attributes.h"
#include "support/error.h"

namespace kermes::import::hlo {
namespace {

// Most opcodes are one op, whose regions are the computations that the instruction calls.
struct Namesake {
  std::string_view opcode;
  void (*read_attributes)(Instruction&) = nullptr;
  std::string_view name;  // If it is not the opcode with underscores for hyphens.
};

void read_dimension(Instruction& in) { in.set("dimension", {in.dimension()}); }
void read_dimensions(Instruction& in) { in.set_dims("dimensions", in.proto.integers(kDimensions)); }
void read_iota(Instruction& in) { in.set("iota_dimension", {in.dimension()}); }
void read_transpose(Instruction& in) { in.set_dims("permutation", in.proto.integers(kDimensions)); }

void read_broadcast(Instruction& in) {
  in.set_dims("broadcast_dimensions", in.proto.integers(kDimensions));
}

void read_reshape(Instruction& in) {
  in.set_dims("inferred_dimension", in.proto.integers(kDimensions));
}

void read_slice_sizes(Instruction& in) {
  in.set_dims("slice_sizes", in.proto.integers(kDynamicSliceSizes));
}

void read_distribution(Instruction& in) {
  in.set_enum("rng_distribution", in.proto.integer(kDistribution), {"", "UNIFORM", "NORMAL"});
}

void read_generator(Instruction& in) {
  in.set_enum("rng_algorithm", in.proto.integer(kRngAlgorithm), {"DEFAULT", "THREE_FRY", "PHILOX"});
}

// XLA lists the body before the condition.
void swap_regions(Instruction& in) { std::ranges::reverse(in.op.regions); }

constexpr Namesake kNamesakes[] = {
    {"abs"},
    {"acos", nullptr, "chlo.acos"},
    {"acosh", nullptr, "chlo.acosh"},
    {"add"},
    {"after-all"},
    {"all-gather", read_replica_groups},
    {"all-reduce", read_replica_groups},
    {"all-to-all", read_replica_groups},
    {"and"},
    {"asin", nullptr, "chlo.asin"},
    {"asinh", nullptr, "chlo.asinh"},
    {"atan2"},
    {"atanh", nullptr, "chlo.atanh"},
    {"batch-norm-grad", read_batch_norm},
    {"batch-norm-inference", read_batch_norm},
    {"batch-norm-training", read_batch_norm},
    {"bitcast-convert"},
    {"broadcast", read_broadcast, "broadcast_in_dim"},
    {"cbrt"},
    {"ceil"},
    {"cholesky", read_cholesky},
    {"clamp"},
    {"collective-broadcast", read_replica_groups},
    {"collective-permute", read_pairs},
    {"compare", read_comparison},
    {"complex"},
    {"concatenate", read_dimension},
    {"convert"},
    {"convolution", read_convolution},
    {"cosh", nullptr, "chlo.cosh"},
    {"cosine"},
    {"count-leading-zeros"},
    {"divide"},
    {"dot", read_dot, "dot_general"},
    {"dynamic-reshape", nullptr, "hlo.dynamic_reshape"},
    {"dynamic-slice", read_slice_sizes},
    {"dynamic-update-slice"},
    {"erf", nullptr, "chlo.erf"},
    {"exponential"},
    {"exponential-minus-one"},
    {"fft", read_fft},
    {"floor"},
    {"gather", read_gather},
    {"get-dimension-size", read_dimension},
    {"imag"},
    {"iota", read_iota},
    {"is-finite"},
    {"log"},
    {"log-plus-one"},
    {"logistic"},
    {"map"},
    {"maximum"},
    {"minimum"},
    {"mulhi", nullptr, "chlo.mulhi"},
    {"multiply"},
    {"negate"},
    {"not"},
    {"opt-barrier", nullptr, "optimization_barrier"},
    {"or"},
    {"pad", read_padding},
    {"partition-id"},
    {"popcnt"},
    {"power"},
    {"ragged-dot", read_ragged_dot, "chlo.ragged_dot"},
    {"real"},
    {"reduce", read_dimensions},
    {"reduce-precision", read_precision},
    {"reduce-scatter", read_replica_groups},
    {"reduce-window", read_pooling},
    {"remainder"},
    {"replica-id"},
    {"reshape", read_reshape},
    {"reverse", read_dimensions},
    {"rng", read_distribution},
    {"rng-bit-generator", read_generator},
    {"round-nearest-afz"},
    {"round-nearest-even"},
    {"rsqrt"},
    {"scan", read_scan, "chlo.scan"},
    {"scatter", read_scatter},
    {"select"},
    {"select-and-scatter", read_pooling},
    {"set-dimension-size", read_dimension},
    {"shift-left"},
    {"shift-right-arithmetic"},
    {"shift-right-logical"},
    {"sign"},
    {"sine"},
    {"sinh", nullptr, "chlo.sinh"},
    {"slice", read_slice},
    {"sort", read_sort},
    {"sqrt"},
    {"stochastic-convert", nullptr, "hlo.stochastic_convert"},
    {"subtract"},
    {"tan"},
    {"tanh"},
    {"transpose", read_transpose},
    {"triangular-solve", read_triangular_solve},
    {"while", swap_regions},
    {"xor"},
};
static_assert(std::ranges::is_sorted(kNamesakes, {}, &Namesake::opcode));

Leaves write_namesake(Instruction& in, const Namesake& namesake) {
  std::string name(namesake.name.empty() ? namesake.opcode : namesake.name);
  std::ranges::replace(name, '-', '_');
  in.op.name = in.writer.name(std::move(name));
  for (const Function* callee : in.callees) in.op.regions.push_back(in.writer.region(*callee));
  if (namesake.read_attributes) namesake.read_attributes(in);
  return in.emit();
}

Leaves first_operand(Instruction& in) { return in.operand(0).leaves; }
Leaves tuple(Instruction& in) { return in.op.operands; }

Leaves get_tuple_element(Instruction& in) {
  const auto& [shape, leaves] = in.operand(0);
  uint64_t index = in.proto.integer(kTupleIndex);
  if (index >= shape->members.size()) invalid_argument("the operand has no member ", index);
  auto [member, first] = shape->members[index];
  return {leaves.begin() + first, leaves.begin() + first + std::ssize(member->leaves)};
}

Leaves constant(Instruction& in) {
  Leaves leaves;
  for (const auto& [tensor, permutation] : read_literal(in.proto.message(kLiteral))) {
    tree::Op stored{.name = "constant", .attributes = {{"value", in.writer.attribute({tensor})}}};
    leaves.push_back(in.emit_helper(std::move(stored), in.writer.type(tensor.type)));
    if (std::ranges::is_sorted(permutation)) continue;
    tree::Op transpose{.name = "transpose",
                       .operands = {leaves.back()},
                       .attributes = {{"permutation", in.writer.list(permutation)}}};
    ir::Type type{tensor.type.element, ir::pick(tensor.type.dims, permutation)};
    leaves.back() = in.emit_helper(std::move(transpose), in.writer.type(std::move(type)));
  }
  return leaves;
}

Leaves call(Instruction& in) {
  in.op.name = "call";
  in.set("callee", {in.callee(0).name});
  return in.emit();
}

// Each branch has an operand of its own.
Leaves conditional(Instruction& in) {
  in.op.operands = in.operand(0).leaves;
  if (in.op.operands.size() != 1) invalid_argument("the first operand must choose a branch");
  in.op.name = in.op.operands[0].type->tensor.element == ir::ElementType::Bool ? "if" : "case";
  for (size_t i = 0; i < in.callees.size(); ++i) {
    in.op.regions.push_back(in.writer.region(in.callee(i), &in.operand(i + 1).leaves));
  }
  return in.emit();
}

// The least elements are the greatest once their order is turned round.
Leaves top_k(Instruction& in, bool is_largest) {
  const Types& results = in.shape.leaves;
  if (in.op.operands.size() != 1 || results.size() != 2 || results[0]->tensor.rank() == 0) {
    invalid_argument("it takes one array, and gives values and positions");
  }
  auto turned = [&](tree::Value x) {
    if (is_largest) return x;
    std::string_view name = ir::is_float(x.type->tensor.element) ? "negate" : "not";
    return in.emit_helper({.name = name, .operands = {x}}, x.type);
  };
  in.op.name = "chlo.top_k";
  in.op.operands[0] = turned(in.op.operands[0]);
  in.set("k", {results[0]->tensor.dims.back()});
  Leaves leaves = in.emit();
  return {turned(leaves[0]), leaves[1]};
}

Leaves top_k(Instruction& in) { return top_k(in, in.proto.integer(kLargest)); }

// XLA's builder leaves "SAME" padding to a custom call where it depends on a run-time size.
Leaves padded_at_run_time(Instruction& in, const Namesake& namesake, bool is_same) {
  if (is_same) in.set("same_padding", {int64_t{1}});
  return write_namesake(in, namesake);
}

Leaves custom_call(Instruction& in) {
  enum { kPaddingSame = 2 };
  std::string_view target = in.proto.bytes(kCustomCallTarget);
  if (target == "TopK") return top_k(in, true);
  if (target == "DynamicConvolutionForward") {
    return padded_at_run_time(in, {"convolution", read_convolution},
                              in.proto.integer(kPaddingType) == kPaddingSame);
  }
  if (target == "DynamicReduceWindowSamePadding") {
    return padded_at_run_time(in, {"reduce-window", read_pooling}, true);
  }
  in.op.name = "custom_call";
  in.set("call_target_name", {target});
  in.set("backend_config", {in.proto.bytes(kBackendConfig)});
  in.set("has_side_effect", {in.proto.integer(kHasSideEffect)});
  return in.emit();
}

// XLA starts a transfer, which gives the data, a context and a token, and later awaits it. Here
// it is done at its start, and so the context is never looked at.
Leaves transfer(Instruction& in) {
  const Types& types = in.shape.leaves;
  if (types.size() != 3) unimplemented("transferring other than one array is not supported");
  in.op.name = in.proto.bytes(kOpcode);
  in.set("channel_id", {in.proto.integer(kChannelId)});
  in.set("is_host_transfer", {in.proto.integer(kIsHostTransfer)});
  tree::Value context = in.writer.values({types[1]})[0];
  Leaves done = in.emit(in.op.name == "send" ? Types{types[2]} : Types{types[0], types[2]});
  return {done.size() == 2 || in.op.operands.empty() ? done[0] : in.op.operands[0], context,
          done.back()};
}

Leaves transfer_done(Instruction& in) {
  const Leaves& started = in.operand(0).leaves;
  if (started.size() != 3) invalid_argument("the operand must be a transfer");
  return in.shape.leaves.size() == 1 ? Leaves{started[2]} : Leaves{started[0], started[2]};
}

constexpr std::pair<std::string_view, Leaves (*)(Instruction&)> kOthers[] = {
    {"add-dependency", first_operand},
    {"call", call},
    {"conditional", conditional},
    {"constant", constant},
    {"copy", first_operand},
    {"custom-call", custom_call},
    {"domain", first_operand},
    {"fusion", call},
    {"get-tuple-element", get_tuple_element},
    {"recv", transfer},
    {"recv-done", transfer_done},
    {"send", transfer},
    {"send-done", transfer_done},
    {"topk", top_k},
    {"tuple", tuple},
};

}  // namespace

Leaves write_instruction(Instruction& instruction) {
  std::string_view opcode = instruction.proto.bytes(kOpcode);
  // It reads one member, and a large tuple has as many of these as members.
  if (opcode != "get-tuple-element") {
    for (const Result* operand : instruction.operands) {
      instruction.writer.count(operand->leaves.size());
      Leaves& all = instruction.op.operands;
      all.insert(all.end(), operand->leaves.begin(), operand->leaves.end());
    }
  }
  const Namesake* namesake = std::ranges::lower_bound(kNamesakes, opcode, {}, &Namesake::opcode);
  if (namesake != std::end(kNamesakes) && namesake->opcode == opcode) {
    return write_namesake(instruction, *namesake);
  }
  for (auto [name, write] : kOthers) {
    if (name == opcode) return write(instruction);
  }
  unimplemented("this op is not supported");
}

}  // namespace kermes::import::hlo
