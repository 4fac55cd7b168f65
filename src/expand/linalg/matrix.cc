#include "expand/linalg/matrix.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace kermes::expand::linalg {

using ir::Opcode;

namespace {

constexpr int64_t kMaxStages = 4;
constexpr int64_t kMinStage = 2 * kBlock;

bool is_double(Array x) { return ir::real_type(x.element()) == ir::ElementType::F64; }

}  // namespace

void Stage::for_blocks(const Variables& carried, const std::function<void(Array)>& body) const {
  loop((end - begin) / block, carried, [&](Array i) { body(i * block); });
}

std::vector<Stage> stages(int64_t size, int64_t block) {
  int64_t blocks = size / block, rest = size % block;
  int64_t count = std::clamp<int64_t>(size / kMinStage, blocks > 0, std::min(blocks, kMaxStages));
  std::vector<Stage> all;
  for (int64_t i = 0; i < count; ++i) {
    all.push_back({blocks * i / count * block, blocks * (i + 1) / count * block, block});
  }
  if (rest > 0) all.push_back({size - rest, size, rest});
  return all;
}

double epsilon(Array x) { return is_double(x) ? DBL_EPSILON : FLT_EPSILON; }
double smallest_normal(Array x) { return is_double(x) ? DBL_MIN : FLT_MIN; }

Array identity_like(Array x) {
  return select(x.positions(kRows) == x.positions(kColumns), x.like(1), 0).broadcast(x.dims());
}

Array row_numbers(Array x) { return x.positions(kRows).broadcast({x.dims()[0], x.height(), 1}); }

Array diagonal(Array x) { return x.take(kColumns, x.positions(kRows)); }

Array upper_triangle(Array x) { return select(x.positions(kRows) <= x.positions(kColumns), x, 0); }

Array trailing(Array x, int64_t first) {
  return x.slice(kRows, first, x.height()).slice(kColumns, first, x.width());
}

Array swap_rows(Array x, Array i, Array j) {
  Array first = x.rows(i), second = x.rows(j);
  return x.with_rows(i, second).with_rows(j, first);
}

Array nan_unless(Array condition, Array x) {
  Array nan = real(x.like(0)).like(NAN);
  return select(condition, x, ir::is_complex(x.element()) ? nan.apply(Opcode::Complex, nan) : nan);
}

Array squared(Array x) {
  return ir::is_complex(x.element()) ? squared(real(x)) + squared(imag(x)) : x * x;
}

Array magnitude(Array x) {
  return ir::is_complex(x.element()) ? abs(real(x)) + abs(imag(x)) : abs(x);
}

Array scale_of(Array x, std::initializer_list<Axis> axes) {
  Array parts = ir::is_complex(x.element()) ? max(abs(real(x)), abs(imag(x))) : abs(x);
  Array largest = max(parts.reduce(Opcode::Max, axes), smallest_normal(x));
  ir::ElementType bits = ir::signed_type(ir::byte_size(largest.element()));
  return (largest.bitcast(bits) & largest.like(INFINITY).bitcast(bits)).bitcast(largest.element());
}

Array norm(Array x, Axis axis) {
  Array scale = scale_of(x, {axis});
  return scale * sqrt(sum(squared(x * (1 / scale)), axis));
}

Array argmax(Array x) {
  Array wins = (x == x.reduce(Opcode::Max)) | (x != x);
  return select(wins, x.positions(kRows), x.height()).reduce(Opcode::Min);
}

// By counting, which is nothing beside the cubic work that made the column.
Array ranks(Array x) {
  Array others = x.transposed(), own = x.positions(kRows), other = others.positions(kColumns);
  return sum(((others < x) | ((others == x) & (other < own))).convert(kIndex), kColumns);
}

Array argsort(Array x) {
  Array rank = ranks(x).transposed();
  return sum(select(rank == x.positions(kRows), rank.positions(kColumns), 0), kColumns);
}

}  // namespace kermes::expand::linalg
