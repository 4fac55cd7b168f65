#include "schedule/gpu/query_tile.h"

#include <numeric>
#include <set>
#include <utility>

#include "support/arithmetic.h"

namespace kermes::schedule::gpu {

using kernel::across;
using kernel::down;
using kernel::Layout;
using kernel::Step;
using kernel::Steps;
using kernel::Value;
using kernel::Values;

namespace {

// From the origin.
Step place_of(const Tiling& t, int row_fragment, int query_fragment, int element) {
  auto [row, query] = t.instruction.sums.place(0, element);
  return {static_cast<int>(t.rows.position(0, row_fragment, row).offset()),
          static_cast<int>(t.columns.position(0, query_fragment, query).offset())};
}

Steps waves_of(const Tiling& t) { return down(t.columns.waves, t.columns.size / t.columns.waves); }

// In [query, k], as a Panel has it: the step of each bit of a thread's number.
Steps readers_of(const Tiling& t) {
  Steps steps = t.instruction.right.lane_bits;
  for (int k = t.lane_step(); Step& step : steps) {
    if (step.column > 0) step.column = std::exchange(k, 2 * k);
  }
  return steps + waves_of(t);
}

Steps writers_of(const Tiling& t) {
  Steps steps = t.instruction.sums.lane_bits;
  for (Step& step : steps) step = {step.column, t.rows.spread(step.row)};
  return steps + waves_of(t);
}

}  // namespace

Layout::Place origin(const Tiling& t, const Index& thread) {
  auto [query, row] = Layout{writers_of(t), {}}.place(thread, 0);
  return {row, query};
}

std::vector<int> own_queries(const Tiling& t) {
  std::set<int> queries;
  for (int fragment = 0; fragment < t.columns.fragments(); ++fragment) {
    for (int element = 0; element < t.instruction.sums.elements(); ++element) {
      queries.insert(place_of(t, 0, fragment, element).column);
    }
  }
  return {queries.begin(), queries.end()};
}

QuerySums::QuerySums(kernel::Builder& b, const AttentionTiling& tilings, const Tiling& t,
                     int64_t rows)
    : b_(b), tilings_(tilings), t_(t) {
  Value zero = b.constant(t.instruction.sum, 0, t.instruction.sums.elements());
  variables_.resize(ceil_div(rows, t.rows.unit));
  for (Values& row : variables_) {
    for (int i = 0; i < t.columns.fragments(); ++i) row.push_back(b.variable(zero));
  }
}

void QuerySums::add_product(const Fragments& left, const Fragments& right) {
  for (size_t row = 0; row < variables_.size(); ++row) {
    for (size_t k = 0; k < left[row].size(); ++k) {
      for (size_t column = 0; Value sums : variables_[row]) {
        Value x = left[row][k], y = right[column++][k];
        if (tilings_.is_mirrored) std::swap(x, y);
        b_.set(sums, b_.multiply(tilings_.instruction, x, y, b_.get(sums)));
      }
    }
  }
}

void QuerySums::add(const QuerySums& other) {
  for (size_t row = 0; row < variables_.size(); ++row) {
    for (size_t column = 0; Value sums : variables_[row]) {
      Value terms = b_.get(other.variables_[row][column++]);
      b_.set(sums, b_.math(ir::Opcode::Add, {b_.get(sums), terms}));
    }
  }
}

void QuerySums::scale(const std::map<int, Value>& by_query) {
  for (int column = 0; column < t_.columns.fragments(); ++column) {
    Values factors;
    for (int element = 0; element < t_.instruction.sums.elements(); ++element) {
      factors.push_back(by_query.at(place_of(t_, 0, column, element).column));
    }
    for (const Values& row : variables_) {
      b_.set(row[column], b_.math(ir::Opcode::Mul, {b_.get(row[column]), b_.join(factors)}));
    }
  }
}

Columns QuerySums::columns(int64_t lanes) const {
  Columns scalars, vectors;
  for (int row = 0; row < std::ssize(variables_); ++row) {
    for (int column = 0; column < t_.columns.fragments(); ++column) {
      Value sums = b_.get(variables_[row][column]);
      for (int element = 0; element < sums->type.lanes; ++element) {
        Step place = place_of(t_, row, column, element);
        scalars[place.column][place.row] = b_.extract(sums, element);
      }
    }
  }
  int neighbours = 1;
  while (scalars[0].contains(neighbours)) ++neighbours;
  for (const auto& [query, rows] : scalars) {
    Values run;
    for (const auto& [row, sum] : rows) {
      run.push_back(sum);
      if (std::ssize(run) < std::gcd(neighbours, lanes)) continue;
      vectors[query][row + 1 - static_cast<int>(run.size())] = b_.join(run);
      run.clear();
    }
  }
  return vectors;
}

Fragments right_operand(kernel::Builder& b, const Tiling& t, const std::function<Value(int)>& run) {
  const Layout& layout = t.instruction.right;
  Fragments fragments(t.columns.fragments());
  for (int fragment = 0; fragment < t.columns.fragments(); ++fragment) {
    std::map<int, std::pair<Value, int>> runs;  // By query, with how much of each has been taken.
    for (int k = 0; k < t.lane_step(); k += t.lane_depth()) {
      Values elements;
      for (int element = 0; element < layout.elements(); ++element) {
        int query =
            fragment * t.columns.unit + static_cast<int>(layout.place(0, element).row.offset());
        auto& [vector, taken] = runs[query];
        if (!vector) vector = run(query);
        elements.push_back(b.extract(vector, taken++));
      }
      fragments[fragment].push_back(b.join(elements));
    }
  }
  return fragments;
}

Index run_start(const Tiling& t, const Index& thread) {
  return Layout{readers_of(t), {}}.place(thread, 0).column;
}

Weights::Weights(kernel::Builder& b, const AttentionTiling& t, Index thread)
    : b_(b),
      t_(t),
      thread_(std::move(thread)),
      readers_(readers_of(t.sums)),
      writers_(writers_of(t.scores)),
      cell_(kVectorBytes / byte_size(t.instruction.operand)),
      swizzle_(t.queries(), t.keys(), byte_size(t.instruction.operand), readers_, writers_,
               t.scores.rows.interleave * byte_size(t.instruction.operand)) {
  if (!t.holds_weights())
    shared_ = b.shared("weights", t.instruction.operand, int64_t{t.queries()} * t.keys());
}

void Weights::write(Columns weights) {
  held_ = std::move(weights);
  if (t_.holds_weights()) return;
  for (const auto& [query, runs] : held_) {
    for (const auto& [key, run] : runs) {
      Index offset = swizzle_.offset(
          b_, {{writers_, thread_}, {down(t_.queries()), query}, {across(t_.keys()), key}},
          run->type.lanes);
      b_.store(shared_, offset, run);
    }
  }
}

Fragments Weights::read(const Index& step) const {
  const Tiling& t = t_.sums;
  return right_operand(b_, t, [&](int query) {
    Values parts;
    for (int k = 0; k < t.lane_step(); k += parts.back()->type.lanes) {
      if (t_.holds_weights()) {
        parts.push_back(held_.at(query).at(static_cast<int>(step.offset()) * t.step_depth() + k));
        continue;
      }
      parts.push_back(b_.load(shared_, swizzle_.offset(b_,
                                                       {{readers_, thread_},
                                                        {across(t.steps(), t.step_depth()), step},
                                                        {down(t_.queries()), query},
                                                        {across(t.lane_step()), k}},
                                                       cell_)));
    }
    return b_.join(parts);
  });
}

}  // namespace kermes::schedule::gpu
