#include "schedule/elements.h"

#include <algorithm>
#include <utility>

#include "schedule/maths.h"
#include "support/error.h"

namespace kermes::schedule {

using ir::ElementType;
using ir::Op;
using ir::Opcode;
using ir::Scalar;
using kernel::Value;
using kernel::Values;

namespace {

// Where a Reshape that only splits a view's dimensions finds an element. Going by way of the offset
// would mix them, and the divisions that part them again do not always simplify.
std::optional<Indices> unsplit(const Op& reshape, const Indices& indices) {
  if (kind(reshape.operands[0].op->opcode) != ir::OpKind::View) return std::nullopt;
  Indices from;
  for (size_t next = 0; int64_t size : reshape.operands[0].dims()) {
    Dims parts;
    Indices within;
    while (ir::product(parts) < size) {
      parts.push_back(reshape.type().dims[next]);
      within.push_back(indices[next++]);
    }
    if (ir::product(parts) != size) return std::nullopt;
    from.push_back(ir::linearize(within, parts));
  }
  return from;
}

// Where a view finds an element in its operand.
Indices viewed(const Op& op, const Indices& indices) {
  const Dims& dims = op.operands[0].dims();
  if (op.opcode == Opcode::Reshape) {
    std::optional<Indices> from = unsplit(op, indices);
    return from ? *from : ir::delinearize(ir::linearize(indices, op.type().dims), dims);
  }
  size_t rank = dims.size();
  Indices from(rank);
  for (size_t i = 0; i < rank; ++i) {
    switch (op.opcode) {
      case Opcode::Broadcast:
        if (dims[i] > 1) from[i] = indices[op.get<ir::Broadcasting>().mapping[i]];
        break;
      case Opcode::Transpose:
        from[op.get<ir::Permutation>().order[i]] = indices[i];
        break;
      case Opcode::Slice:
        from[i] = indices[i] * op.get<ir::Slicing>().strides[i] + op.get<ir::Slicing>().starts[i];
        break;
      case Opcode::Reverse:
        from[i] =
            ir::contains(op.get<ir::Reversal>().dims, i) ? dims[i] - 1 - indices[i] : indices[i];
        break;
      case Opcode::Windows: {
        const auto& [strides, dilations] = op.get<ir::Windowing>();
        from[i] = indices[i] * strides[i] + indices[rank + i] * dilations[i];
        break;
      }
      default:
        internal_error(cat(op.opcode, " has no rule for its elements"));
    }
  }
  return from;
}

}  // namespace

Value apply(kernel::Builder& b, const Op& op, Values operands) {
  if (op.opcode == Opcode::Convert) return b.convert(operands[0], op.type().element);
  if (op.opcode == Opcode::Bitcast) return b.bitcast(operands[0], op.type().element);
  return element_op(b, op.opcode, std::move(operands));
}

Arguments declare_arguments(kernel::Builder& b, const plan::Fusion& fusion) {
  Arguments arguments;
  auto declare = [&](std::string name, ir::Value x) {
    arguments.push_back(b.argument(std::move(name), x.element(), x.type().size()));
  };
  for (ir::Value x : fusion.body->parameters) declare(cat("in", arguments.size()), x);
  for (size_t i = 0; i < fusion.reused.size(); ++i) {
    if (!fusion.reused[i]) declare(cat("out", i), fusion.body->results[i]);
  }
  return arguments;
}

Elements::Elements(kernel::Builder& b, const plan::Fusion& fusion, const Arguments& arguments)
    : b_(b), body_(*fusion.body), parameters_(arguments) {
  int next = std::ssize(body_.parameters);
  for (const std::optional<int>& reused : fusion.reused)
    results_.push_back(arguments[reused ? *reused : next++]);
}

Index Elements::traced(Index index) {
  if (trace) trace->push_back(index);
  return index;
}

Value Elements::at(ir::Value value, const Index& offset) {
  return at(value, ir::delinearize(offset, value.dims()));
}

Values Elements::at(const ir::Values& values, const Index& offset) {
  Values elements;
  for (ir::Value value : values) elements.push_back(at(value, offset));
  return elements;
}

// Replaces each index that has got out of hand by its value, clamped into the array. None if all
// are well. Under a pad or a concatenation the indices of unwanted elements lie outside the array,
// and each strided view takes them further out. And a chain of views that was too large to store
// makes ever longer expressions.
std::optional<Indices> Elements::tamed(const Indices& indices, const ir::Type& type) {
  constexpr double kFar = 16;  // Times the array's size.
  constexpr int64_t kMaxAtoms = 256;
  double limit = std::max<double>(INT32_MAX, kFar * static_cast<double>(type.size()));
  std::optional<Indices> simpler;
  for (int64_t dim = type.rank(), stride = 1; dim-- > 0; stride *= type.dims[dim]) {
    const Index& index = indices[dim];
    if (index.magnitude() * static_cast<double>(stride) <= limit && index.atom_count() <= kMaxAtoms)
      continue;
    if (!simpler) simpler = indices;
    (*simpler)[dim] = clamped(b_.value_of(traced(index)), type.dims[dim] - 1);
  }
  return simpler;
}

Value Elements::at(ir::Value value, const Indices& indices) {
  if (auto bound = bound_.find(value); bound != bound_.end()) return bound->second;
  if (auto simpler = tamed(indices, value.type())) return at(value, *simpler);
  Index offset = ir::linearize(indices, value.dims());
  Known& known = known_[value][offset];
  if (!known.element || !b_.is_visible(known.element) || (known.mask && known.mask != mask_)) {
    known = {compute(value, indices, offset), mask_};
  }
  return known.element;
}

void Elements::start_loads(ir::Value value, const Indices& indices) {
  const Op& op = *value.op;
  if (is_elementwise(op.opcode)) {
    for (ir::Value operand : op.operands) start_loads(operand, indices);
  } else if (tamed(indices, value.type())) {
    at(value, indices);
  } else if (kind(op.opcode) == ir::OpKind::View) {
    start_loads(op.operands[0], viewed(op, indices));
  } else if (auto from =
                 op.opcode == Opcode::Pad ? nearest_within(op, indices, nullptr) : std::nullopt) {
    clamped_pads_.insert(&op);
    start_loads(op.operands[0], *from);
  } else {
    at(value, indices);
  }
}

Value Elements::compute(ir::Value value, const Indices& indices, const Index& offset) {
  const Op& op = *value.op;
  const ir::Values& in = op.operands;
  if (auto source = sources_.find(value); source != sources_.end())
    return source->second(offset, mask_);
  if (is_elementwise(op.opcode)) {
    Values operands;
    for (ir::Value operand : in) operands.push_back(at(operand, indices));
    return apply(b_, op, std::move(operands));
  }
  switch (op.opcode) {
    case Opcode::Parameter:
      if (prefetches_) {
        b_.prefetch(parameters_[op.get<ir::Position>().index], offset);
        return b_.constant(Scalar{value.element()});
      }
      return b_.load(parameters_[op.get<ir::Position>().index], traced(offset), mask_);
    case Opcode::Constant:
      return b_.constant(op.get<Scalar>());
    case Opcode::Iota: {
      Value count = b_.value_of(traced(indices[op.get<ir::Along>().dim]));
      // Few machines convert 64-bit vectors to floats.
      if (value.dims()[op.get<ir::Along>().dim] <= INT32_MAX)
        count = b_.convert(count, ElementType::I32);
      return b_.convert(count, value.element());
    }
    case Opcode::Pad:
      return padded(op, indices);
    case Opcode::Concatenate:
      return concatenated(op, indices, 0, in.size(), 0);
    case Opcode::DynamicSlice:
      return at(in[0], shifted(op, 1, value.dims(), indices));
    case Opcode::Gather:
      return at(in[0], indexed(op, in[1], value.dims(), indices, nullptr));
    case Opcode::ShortReduce:
      return reduced(op, indices);
    default:
      KERMES_CHECK(kind(op.opcode) == ir::OpKind::View);
      return at(in[0], viewed(op, indices));
  }
}

Value Elements::reduced(const Op& op, const Indices& indices) {
  ir::Value terms = op.operands[0];
  const Dims& dims = op.get<ir::ReducedDims>().dims;
  Dims sizes = ir::pick(terms.dims(), dims),
       order = ir::inverse(ir::joined(ir::complement(dims, terms.rank()), dims));
  Value total = at(op.operands[1], Indices{});
  for (int64_t i = 0; i < ir::product(sizes); ++i) {
    total =
        combine(op, {total},
                {at(terms, ir::pick(ir::joined(indices, ir::delinearize(i, sizes)), order))})[0];
  }
  return total;
}

kernel::Type Elements::type_at(const Op& op, const Indices& indices) const {
  int lanes = 1;
  for (const Index& index : indices) lanes = std::max(lanes, b_.lanes_of(index));
  return {op.type().element, lanes};
}

// A condition that all lanes share is a branch; any other masks both sides.
Value Elements::choose(Value condition, kernel::Type type, const Compute& if_true,
                       const Compute& if_false) {
  if (!condition) return if_true();
  if (auto known = kernel::constant_value(condition)) return known->bits ? if_true() : if_false();
  if (condition->type.lanes == 1) {
    Value chosen = b_.variable(b_.constant(Scalar{type.element}, type.lanes));
    b_.when(condition, [&] { b_.set(chosen, if_true()); }, [&] { b_.set(chosen, if_false()); });
    return b_.get(chosen);
  }
  Value outer = std::exchange(mask_, b_.both(mask_, condition));
  Value first = if_true();
  mask_ = b_.both(outer, b_.math(Opcode::Not, {condition}));
  Value second = if_false();
  mask_ = outer;
  return b_.math(Opcode::Select, {condition, first, second});
}

// The operand's element that is nearest to a Pad's. Narrows `inside` to where they are the same.
// None unless all the lanes agree on that.
std::optional<Indices> Elements::nearest_within(const Op& pad, const Indices& indices,
                                                Value* inside) {
  const auto& [low, high, interior] = pad.get<ir::Padding>();
  auto is_padded = [&](size_t i) { return low[i] > 0 || high[i] > 0; };
  for (size_t i = 0; i < indices.size(); ++i) {
    if (interior[i] > 0 || (is_padded(i) && b_.lanes_of(indices[i]) > 1)) return std::nullopt;
  }
  Indices from;
  for (size_t i = 0; i < indices.size(); ++i) {
    Index position = indices[i] - low[i];
    int64_t last = pad.operands[0].dims()[i] - 1;
    from.push_back(is_padded(i) ? clamped(b_.value_of(position), last, inside) : position);
  }
  return from;
}

Value Elements::padded(const Op& op, const Indices& indices) {
  Value inside = nullptr;
  if (auto from =
          clamped_pads_.contains(&op) ? nearest_within(op, indices, &inside) : std::nullopt) {
    Value x = at(op.operands[0], *from);
    return inside ? b_.math(Opcode::Select, {inside, x, at(op.operands[1], Indices{})}) : x;
  }
  const auto& [low, high, interior] = op.get<ir::Padding>();
  Indices from;
  for (size_t i = 0; i < indices.size(); ++i) {
    Index position = indices[i] - low[i];
    int64_t step = interior[i] + 1;
    if (low[i] > 0 || high[i] > 0 || step > 1) traced(position);
    if (low[i] > 0) inside = b_.both(inside, b_.less(-1, position));
    if (high[i] > 0) inside = b_.both(inside, b_.less(indices[i], op.type().dims[i] - high[i]));
    if (step > 1) inside = b_.both(inside, b_.less(position % step, 1));
    from.push_back(position / step);
  }
  return choose(
      inside, type_at(op, indices), [&] { return at(op.operands[0], from); },
      [&] { return at(op.operands[1], Indices{}); });
}

// A binary search among `count` pieces, the first of which begins at `start`.
Value Elements::concatenated(const Op& op, const Indices& indices, size_t first, size_t count,
                             int64_t start) {
  int64_t dim = op.get<ir::Along>().dim;
  if (count == 1) {
    Indices from = indices;
    from[dim] = from[dim] - start;
    return at(op.operands[first], from);
  }
  size_t half = count / 2;
  int64_t middle = start;
  for (size_t i = first; i < first + half; ++i) middle += op.operands[i].dims()[dim];
  return choose(
      b_.less(traced(indices[dim]), middle), type_at(op, indices),
      [&] { return concatenated(op, indices, first, half, start); },
      [&] { return concatenated(op, indices, first + half, count - half, middle); });
}

// `start` forced into [0, limit]. If asked, also narrows `inside` to where it already was.
Index Elements::clamped(Value start, int64_t limit, Value* inside) {
  ElementType narrow = start->type.element;
  int bytes = limit > INT32_MAX ? 8 : std::max(byte_size(narrow), 4);
  ElementType wide = is_signed(narrow) ? ir::signed_type(bytes) : ir::unsigned_type(bytes);
  start = b_.convert(start, wide);
  Value fitted = b_.math(Opcode::Min, {b_.math(Opcode::Max, {start, b_.constant(wide, 0)}),
                                       b_.constant(Scalar::of_integer(wide, limit))});
  if (inside) *inside = b_.both(*inside, b_.math(Opcode::Equal, {fitted, start}));
  return b_.index_of(fitted, 0, limit);
}

// Moves indices within a window to the operand of a DynamicSlice or an Update.
Indices Elements::shifted(const Op& op, size_t first_start, const Dims& window, Indices indices) {
  for (size_t i = 0; i < indices.size(); ++i) {
    int64_t limit = op.operands[0].dims()[i] - window[i];
    if (limit > 0)
      indices[i] = indices[i] + clamped(at(op.operands[first_start + i], Indices{}), limit);
  }
  return indices;
}

// Moves indices within a Gather's result or a Scatter's updates, of shape `dims`, to the operand.
Indices Elements::indexed(const Op& op, ir::Value starts, const Dims& dims, const Indices& indices,
                          Value* inside) {
  const auto& map = op.get<ir::Indexing>();
  Dims limits = op.operands[0].dims();
  Indices from(limits.size());
  Indices batch = ir::pick(indices, ir::complement(map.window_dims, std::ssize(dims)));
  for (size_t i = 0; i < map.index_batch_dims.size(); ++i) {
    from[map.operand_batch_dims[i]] = batch[map.index_batch_dims[i]];
  }
  for (size_t i = 0; i < map.window_dims.size(); ++i) {
    from[map.window_operand_dims[i]] = indices[map.window_dims[i]];
    limits[map.window_operand_dims[i]] -= dims[map.window_dims[i]] - 1;
  }
  for (int64_t component = 0; int64_t dim : map.start_dims) {
    Value start = at(starts, ir::joined(batch, {Index(component++)}));
    from[dim] = from[dim] + clamped(start, limits[dim] - 1, inside);
  }
  return from;
}

Elements Elements::prefetching() const {
  Elements copy = *this;
  copy.prefetches_ = true;
  return copy;
}

void Elements::only_where(Value mask, const std::function<void()>& body) {
  Value outer = std::exchange(mask_, b_.both(mask_, mask));
  body();
  mask_ = outer;
}

void Elements::bind(const Op& op, const Values& elements) {
  for (size_t i = 0; i < elements.size(); ++i) bind(op.result(i), elements[i]);
}

void Elements::store_results(const Index& offset, int64_t size) {
  // All are computed before any is stored, since a result may overwrite a parameter.
  std::vector<std::pair<kernel::ArrayRef, Value>> stores;
  for (size_t i = 0; i < results_.size(); ++i) {
    if (body_.results[i].type().size() == size && !body_.results[i].is(Opcode::Update))
      stores.emplace_back(results_[i], at(body_.results[i], offset));
  }
  for (const auto& [array, element] : stores) b_.store(array, traced(offset), element);
}

Values Elements::inputs_at(const Op& reduce, const Index& offset) {
  return at({reduce.operands.begin(), reduce.operands.begin() + reduce.types.size()}, offset);
}

Values Elements::initial_values(const Op& reduce) {
  return at({reduce.operands.begin() + reduce.types.size(), reduce.operands.end()}, 0);
}

Values Elements::combine(const Op& op, const Values& current, const Values& next) {
  return evaluate(*op.regions[0], ir::joined(current, next));
}

Values Elements::evaluate(const ir::Region& region, const Values& arguments) {
  Values computed;
  auto look_up = [&](const ir::Values& values) {
    Values elements;
    for (ir::Value value : values) elements.push_back(computed[value.op->id]);
    return elements;
  };
  for (const auto& step : region.ops) {
    computed.push_back(
        step->opcode == Opcode::Parameter  ? arguments[step->get<ir::Position>().index]
        : step->opcode == Opcode::Constant ? b_.constant(step->get<Scalar>())
                                           : apply(b_, *step, look_up(step->operands)));
  }
  return look_up(region.results);
}

Index Elements::patched(const Op& update, const Index& offset) {
  const Dims& dims = update.operands[1].dims();
  return ir::linearize(shifted(update, 2, dims, ir::delinearize(offset, dims)), update.type().dims);
}

void Elements::store_patches(const Index& offset, int64_t size) {
  for (size_t i = 0; i < results_.size(); ++i) {
    const Op& update = *body_.results[i].op;
    if (update.opcode != Opcode::Update) continue;
    Index to = traced(patched(update, offset));
    b_.store(results_[i], to, at(update.operands[1], offset));
  }
  store_results(offset, size);
}

Elements::Scattered Elements::destination(const Op& scatter, const Index& offset) {
  size_t count = targets_of(scatter);
  const Dims& dims = scatter.operands.back().dims();
  Value inside = nullptr;
  Indices to =
      indexed(scatter, scatter.operands[count], dims, ir::delinearize(offset, dims), &inside);
  return {ir::linearize(to, scatter.type().dims), inside};
}

Elements::Scattered Elements::scattered(const Op& scatter, const Index& offset) {
  Scattered to = destination(scatter, offset);
  to.updates = at({scatter.operands.end() - targets_of(scatter), scatter.operands.end()}, offset);
  return to;
}

void Elements::by_slot(const Op& scatter, const Index& offset,
                       const std::function<void(const Index&)>& move,
                       const std::function<void()>& stay) {
  const Dims &window = scatter.get<ir::Indexing>().window_dims, &partials = scatter.types[1].dims;
  Indices indices = ir::delinearize(offset, scatter.operands.back().dims());
  Value slot =
      at(scatter.operands[2], ir::pick(indices, ir::complement(window, std::ssize(indices))));
  auto to_its_row = [&] {
    Index row = b_.index_of(slot, 0, partials[0] - 1);
    move(ir::linearize(ir::joined({row}, ir::pick(indices, window)), partials));
  };
  b_.when(b_.math(Opcode::Less, {slot, b_.constant(ElementType::I32, 0)}), stay, to_its_row);
}

void Elements::store_scattered(const Op& scatter, const Index& offset) {
  Scattered to = scattered(scatter, offset);
  b_.when(to.inside, [&] {
    if (scatter.opcode == Opcode::BlockedScatter) {
      Value sum = b_.math(Opcode::Add, {b_.load(results_[0], to.offset), to.updates[0]});
      auto move = [&](const Index& partial) {
        b_.store(results_[1], partial, sum);
        b_.store(results_[0], to.offset, b_.constant(sum->type.element, -0.0));
      };
      return by_slot(scatter, offset, move, [&] { b_.store(results_[0], to.offset, sum); });
    }
    Values current;
    for (const kernel::ArrayRef& result : results_) current.push_back(b_.load(result, to.offset));
    for (int i = 0; Value combined : combine(scatter, current, to.updates)) {
      b_.store(results_[i++], to.offset, combined);
    }
  });
}

}  // namespace kermes::schedule
