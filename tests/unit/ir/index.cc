#include "ir/index.h"

#include <gtest/gtest.h>

#include <random>

#include "support/arithmetic.h"

namespace kermes::ir {
namespace {

using Point = std::vector<int64_t>;

int64_t evaluate(const Index& index, const Point& point) {
  int64_t sum = index.offset();
  for (const auto& [atom, scale] : index.terms()) {
    if (atom->kind == Index::Atom::Kind::Variable) {
      sum += scale * point[atom->number];
      continue;
    }
    int64_t dividend = evaluate(atom->dividend, point);
    bool is_quotient = atom->kind == Index::Atom::Kind::Quotient;
    sum += scale * (is_quotient ? floor_div : floor_mod)(dividend, atom->number);
  }
  return sum;
}

TEST(Index, ReshapingThereAndBackIsLinear) {
  Index i = Index::variable(0, 0, 359);
  EXPECT_EQ(linearize(delinearize(i, {3, 4, 1, 5, 6}), {3, 4, 1, 5, 6}), i);
}

TEST(Index, RangesRemoveDivisions) {
  Index row = Index::variable(0, 0, 9), column = Index::variable(1, 0, 6);
  EXPECT_EQ(delinearize(row * 7 + column, {10, 7}), (Indices{row, column}));
}

TEST(Index, LanesStayOutOfDivisions) {
  Index i = Index::variable(0, 0, 99), lane = Index::variable(1, 0, 7);
  EXPECT_EQ((i * 8 + lane) / 32, i / 4);
  EXPECT_EQ((i * 8 + lane) % 32, i % 4 * 8 + lane);
  EXPECT_EQ(((i * 8 + lane) % 32).stride(lane), 1);
  EXPECT_EQ(((i * 8 + lane) % 30).stride(lane), std::nullopt);
}

TEST(Index, VectorsThatStraddleRowsStayConsecutive) {
  Index block = Index::variable(0, 0, 6), i = Index::variable(1, 0, 55);
  Index lane = Index::variable(2, 0, 7);
  Indices at = delinearize(block * 448 + i * 8 + lane, {4, 28, 28});
  Dims dims{4, 3, 28, 28};
  Index offset = linearize({at[0], 0, at[1], at[2]}, dims);
  EXPECT_EQ(offset.stride(lane), 1);
  EXPECT_EQ(linearize(delinearize(offset, dims), dims).stride(lane), 1);
}

// Builds random expressions beside their plain values at one point.
TEST(Index, SimplificationKeepsValuesAndBounds) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test must repeat.
  auto between = [&](int64_t low, int64_t high) {
    return low + int64_t(random() % (high - low + 1));
  };
  for (int trial = 0; trial < 2000; ++trial) {
    Point point, values;
    Indices pool;
    for (int id = 0; id < 3; ++id) {
      int64_t low = between(-3, 1), high = low + between(0, 40);
      pool.push_back(Index::variable(id, low, high));
      point.push_back(between(low, high));
    }
    values = point;
    for (int step = 0; step < 14; ++step) {
      size_t x = random() % pool.size(), y = random() % pool.size();
      int64_t n = Dims{1, 2, 3, 4, 6, 8, 12, 24}[random() % 8], scale = between(-2, 4) * n;
      switch (random() % 5) {
        case 0:
          pool.push_back(pool[x] / n);
          values.push_back(floor_div(values[x], n));
          break;
        case 1:
          pool.push_back(pool[x] % n);
          values.push_back(floor_mod(values[x], n));
          break;
        case 2:
          pool.push_back(pool[x] + scale);
          values.push_back(values[x] + scale);
          break;
        case 3:
          pool.push_back((pool[x] / n % 2 * n + pool[y] % n).recombined());
          values.push_back(floor_mod(floor_div(values[x], n), 2) * n + floor_mod(values[y], n));
          break;
        default:
          pool.push_back((pool[x] * scale + pool[y]).recombined());
          values.push_back(values[x] * scale + values[y]);
      }
      ASSERT_EQ(evaluate(pool.back(), point), values.back()) << to_string(pool.back());
      ASSERT_LE(pool.back().min(), values.back());
      ASSERT_GE(pool.back().max(), values.back());
    }
  }
}

}  // namespace
}  // namespace kermes::ir
