#include "schedule/scanner.h"

#include "schedule/blocked_sum.h"

namespace kermes::schedule {

using kernel::Value;
using kernel::Values;

Scanner::Scanner(kernel::Builder& b, Elements& elements, const ir::Op& scan, int row_step)
    : outer(scan.type().dims[0]),
      length(scan.type().dims[1]),
      inner(scan.type().dims[2]),
      carry_type(needs_blocks(scan, inner == 1 ? length / row_step : length)
                     ? std::optional(ir::ElementType::F64)
                     : std::nullopt),
      b_(b),
      elements_(elements),
      scan_(scan),
      is_reversed_(scan.get<ir::Scanning>().is_reversed) {}

Index Scanner::offset(const Index& outer, const Index& done, int count) const {
  Index first = is_reversed_ ? length - count - done : done;
  return (outer * length + first + b_.lanes(count)) * inner;
}

Values Scanner::advance(Values carries, const Indices& offsets) const {
  if (!carry_type) {
    for (const Index& offset : offsets) {
      carries = extended(carries, elements_.inputs_at(scan_, offset));
      store(carries, offset);
    }
    return carries;
  }
  // Arithmetic in f64 is slower, so the carries take in the terms together.
  Values before = rounded(carries), block;
  for (const Index& offset : offsets) {
    Values terms = elements_.inputs_at(scan_, offset);
    block = block.empty() ? terms : elements_.combine(scan_, block, terms);
    finish(before, block, offset);
  }
  return extended(carries, block);
}

// Each step doubles how many terms a lane has seen.
Values Scanner::within_vector(const Index& offset) const {
  int lanes = b_.lanes_of(offset);
  Values values = elements_.inputs_at(scan_, offset), inits = elements_.initial_values(scan_);
  for (Value& value : values) value = b_.splat(value, lanes);
  for (int distance = 1; distance < lanes; distance *= 2) {
    std::vector<int> picks;
    for (int lane = 0; lane < lanes; ++lane) {
      int from = is_reversed_ ? lane + distance : lane - distance;
      picks.push_back(from >= 0 && from < lanes ? from : lanes + lane);
    }
    Values before;
    for (size_t i = 0; i < values.size(); ++i) {
      before.push_back(b_.shuffle(values[i], b_.splat(inits[i], lanes), picks));
    }
    values = elements_.combine(scan_, before, values);
    for (Value& value : values) value = b_.splat(value, lanes);
  }
  return values;
}

Values Scanner::total(const Values& scanned) const {
  Values last;
  for (Value x : scanned) last.push_back(b_.extract(x, is_reversed_ ? 0 : x->type.lanes - 1));
  return last;
}

Values Scanner::extended(const Values& carries, const Values& terms) const {
  return carry_type ? add_to_totals(b_, carries, terms) : elements_.combine(scan_, carries, terms);
}

Values Scanner::rounded(const Values& carries) const { return as_results(b_, scan_, carries); }

void Scanner::finish(const Values& before, const Values& scanned, const Index& offset) const {
  store(elements_.combine(scan_, before, scanned), offset);
}

void Scanner::store(const Values& results, const Index& offset) const {
  elements_.bind(scan_, results);
  elements_.store_results(offset, scan_.type().size());
}

Values Scanner::carries(int lanes) const {
  Values variables = elements_.initial_values(scan_);
  for (Value& x : variables)
    x = b_.variable(b_.splat(b_.convert(x, carry_type.value_or(x->type.element)), lanes));
  return variables;
}

Values Scanner::get(const Values& variables) const {
  Values values;
  for (Value variable : variables) values.push_back(b_.get(variable));
  return values;
}

void Scanner::set(const Values& variables, const Values& values) const {
  for (size_t i = 0; i < variables.size(); ++i) b_.set(variables[i], values[i]);
}

}  // namespace kermes::schedule
