#include "ir/opcode.h"

#include <algorithm>

namespace kermes::ir {
namespace {

struct Row {
  const char* name;
  OpKind kind;
  int arity;
  OpTraits traits;
};

using enum Domain;
using enum Anchor;

constexpr Row kRows[] = {
#define KERMES_ROW(opcode, name, kind, arity, attribute, ...) \
  {name, OpKind::kind, arity, {__VA_ARGS__}},
    KERMES_OPCODES(KERMES_ROW)
#undef KERMES_ROW
};

static_assert(std::ranges::none_of(kRows,
                                   [](const Row& row) {
                                     return row.kind == OpKind::Anchor && row.traits.anchor == Loop;
                                   }),
              "an op of the kind Anchor must name its anchor");

const Row& row_of(Opcode opcode) { return kRows[static_cast<int>(opcode)]; }

}  // namespace

OpKind kind(Opcode opcode) { return row_of(opcode).kind; }
int arity(Opcode opcode) { return row_of(opcode).arity; }
const OpTraits& traits(Opcode opcode) { return row_of(opcode).traits; }
std::string to_string(Opcode opcode) { return row_of(opcode).name; }

std::string to_string(Anchor anchor) {
#define KERMES_NAME(anchor, name) name,
  constexpr const char* kNames[] = {KERMES_ANCHORS(KERMES_NAME)};
#undef KERMES_NAME
  return kNames[static_cast<int>(anchor)];
}

bool is_elementwise(Opcode opcode) {
  OpKind of = kind(opcode);
  return of == OpKind::Arithmetic || of == OpKind::Comparison || of == OpKind::Function;
}

bool only_moves(Opcode opcode) {
  OpKind of = kind(opcode);
  if (opcode == Opcode::ShortReduce) return false;
  return of == OpKind::View || of == OpKind::Movement || opcode == Opcode::Literal ||
         opcode == Opcode::Select || opcode == Opcode::Update;
}

bool is_step(Opcode opcode) {
  OpKind of = kind(opcode);
  return of == OpKind::Call || of == OpKind::Control || of == OpKind::Communication;
}

bool may_be_resident(Opcode opcode) {
  return traits(opcode).resident || kind(opcode) == OpKind::Source || is_elementwise(opcode) ||
         only_moves(opcode);
}

bool accepts(Opcode opcode, ElementType type) {
  switch (traits(opcode).domain) {
    case Domain::Any:
      return true;
    case Domain::Numbers:
      return type != ElementType::Bool;
    case Domain::Floats:
      return is_float(type);
    case Domain::Inexact:
      return is_float(real_type(type));
    case Domain::Integers:
      return is_integer(type);
    case Domain::Bits:
      return !is_float(real_type(type));
  }
  return false;
}

}  // namespace kermes::ir
