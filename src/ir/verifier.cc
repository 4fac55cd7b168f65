#include "ir/verifier.h"

#include <algorithm>
#include <bit>

#include "ir/attention_gradient.h"
#include "ir/convolution.h"
#include "ir/dot.h"
#include "ir/grid.h"
#include "ir/linear_algebra.h"
#include "ir/printer.h"
#include "support/error.h"

namespace kermes::ir {
namespace {

// Far beyond any memory, and small enough that index arithmetic cannot overflow.
constexpr int64_t kMaxElements = int64_t{1} << 56;

bool distinct_below(const Dims& dims, int64_t rank) {
  return std::ssize(complement(dims, rank)) + std::ssize(dims) == rank;
}

bool all_at_least(const Dims& values, int64_t least, int64_t count) {
  return std::ssize(values) == count && std::ranges::all_of(values, [&](int64_t value) {
           return value >= least && value <= kMaxElements;
         });
}

bool fits(const Dims& inner, const Dims& outer) {
  return std::ranges::equal(inner, outer, std::less_equal{});
}

bool has_its_attribute(const Op& op) {
  switch (op.opcode) {
#define KERMES_CASE(opcode, name, kind, arity, Type, ...) \
  case Opcode::opcode:                                    \
    return std::holds_alternative<Type>(op.attribute);
    KERMES_OPCODES(KERMES_CASE)
#undef KERMES_CASE
  }
  return false;
}

class Verifier {
 public:
  explicit Verifier(const Op& op) : op_(op) {}

  void run() const {
    KERMES_CHECK(has_its_attribute(op_));
    require(arity(op_.opcode) < 0 || count() == arity(op_.opcode), "wrong number of operands");
    for (const Type& type : op_.types) check_size(type);
    if (is_elementwise(op_.opcode)) return elementwise();
    OpKind of = kind(op_.opcode);
    if (of == OpKind::View || of == OpKind::Movement) {
      require(count() > 0 && in(0).element == out().element, "the element type must not change");
    }
    switch (op_.opcode) {
      case Opcode::Literal:
        return require(std::ssize(*op_.get<Bytes>()) == out().bytes(), "wrong amount of data");
      case Opcode::Iota:
        return require(distinct_below({op_.get<Along>().dim}, out().rank()), "no such dimension");
      case Opcode::Broadcast:
        return broadcast();
      case Opcode::Transpose:
        return transpose();
      case Opcode::Reshape:
        return require(in(0).size() == out().size(), "the number of elements must not change");
      case Opcode::Slice:
        return slice();
      case Opcode::Reverse:
        return require(distinct_below(op_.get<Reversal>().dims, out().rank()),
                       "dimensions must exist and differ");
      case Opcode::Windows:
        return windows();
      case Opcode::Pad:
        return pad();
      case Opcode::Concatenate:
        return concatenate();
      case Opcode::DynamicSlice:
        return dynamic_window(out(), 1);
      case Opcode::Gather:
        return indexing(in(1), out().dims);
      case Opcode::Update:
        require(count() >= 2 && in(1).element == in(0).element, "the element types must agree");
        return dynamic_window(in(1), 2);
      case Opcode::Scatter:
        return scatter();
      case Opcode::BlockedScatter:
        return blocked_scatter();
      case Opcode::Reduce:
      case Opcode::ShortReduce:
        return reduce();
      case Opcode::Scan:
        return scan();
      case Opcode::BitonicSort:
        return bitonic_sort();
      case Opcode::Fourier:
        return require(
            in(0).rank() == 3 && in(1) == in(0) && in(2) == Type{in(0).element, {in(0).dims[1], 2}},
            "it needs two parts of three dimensions, and a root for each point");
      case Opcode::Dot:
        return dot();
      case Opcode::RaggedDot:
        dot();
        return require(
            in(2) == Type{ElementType::I32, {DotLabels(op_).extent(DotLabels(op_).batch)}},
            "each batch needs its depth");
      case Opcode::Attention:
        return attention();
      case Opcode::AttentionGradient:
        return attention_gradient();
      case Opcode::Resident:
        return resident();
      case Opcode::While:
        return while_loop();
      case Opcode::Case:
        return case_of();
      case Opcode::Convolution:
        return convolution();
      case Opcode::Sort:
        return sort();
      case Opcode::LinearAlgebra:
        return require(op_.types == result_types(op_.get<Routine>(), types_of(op_.operands)),
                       "these are not the routine's results");
      case Opcode::Lapack:
        for (const Type& type : joined(types_of(op_.operands), op_.types)) {
          require(type.rank() >= 3 && type.dims[0] == out().dims[0] && type.size() > 0,
                  "each array must have a matrix for each item");
        }
        return;
      // Nothing can be wrong with these but their count of operands.
      case Opcode::Parameter:
      case Opcode::Constant:
      case Opcode::CustomCall:
      case Opcode::Barrier:
        return;
      default:
        if (of == OpKind::Communication || of == OpKind::Annotation) return;
        internal_error(cat(op_.opcode, " has no rule in the verifier"));
    }
  }

 private:
  int64_t count() const { return std::ssize(op_.operands); }
  const Type& in(int64_t i) const { return op_.operands[i].type(); }
  const Type& out() const { return op_.type(); }

  void require(bool holds, const char* rule) const {
    if (holds) return;
    std::string attribute = to_string(op_.attribute);
    invalid_argument(op_.opcode, ": ", rule, "; got (", join(types_of(op_.operands)), ") ",
                     attribute, attribute.empty() ? "-> " : " -> ", join(op_.types),
                     op_.location ? " at " + *op_.location : "");
  }

  void check_size(const Type& type) const {
    int64_t total = 1;
    for (int64_t size : type.dims) {
      require(size >= 0, "a size is negative");
      require(size <= kMaxElements / total, "too many elements");
      total *= std::max<int64_t>(size, 1);
    }
  }

  void elementwise() const {
    const Type& last = in(count() - 1);
    bool is_select = op_.opcode == Opcode::Select;
    for (int64_t i = 0; i < count(); ++i) {
      require(in(i).dims == out().dims, "the shapes must agree");
      require(in(i).element == (is_select && i == 0 ? ElementType::Bool : last.element),
              "the element types must agree");
    }
    require(accepts(op_.opcode, last.element), "not defined for this element type");
    if (op_.opcode == Opcode::Bitcast) {
      require(accepts(op_.opcode, out().element) && last.bytes() == out().bytes(),
              "the widths must agree");
    }
  }

  void broadcast() const {
    const Dims& mapping = op_.get<Broadcasting>().mapping;
    require(std::ssize(mapping) == in(0).rank() && distinct_below(mapping, out().rank()),
            "each dimension must map to a different one of the result");
    for (int64_t i = 0; i < in(0).rank(); ++i) {
      require(in(0).dims[i] == 1 || in(0).dims[i] == out().dims[mapping[i]],
              "only dimensions of size 1 may grow");
    }
  }

  void transpose() const {
    const Dims& order = op_.get<Permutation>().order;
    require(out().rank() == in(0).rank() && distinct_below(order, out().rank()) &&
                out().dims == pick(in(0).dims, order),
            "not a permutation of the dimensions");
  }

  void slice() const {
    const auto& [starts, strides] = op_.get<Slicing>();
    int64_t rank = in(0).rank();
    require(out().rank() == rank && all_at_least(starts, 0, rank) && all_at_least(strides, 1, rank),
            "each dimension needs a start, a limit and a positive stride");
    for (int64_t i = 0; i < rank; ++i) {
      require(out().dims[i] <= window_count(in(0).dims[i] - starts[i], 1, strides[i], 1),
              "the slice must lie within the operand");
    }
  }

  void windows() const {
    const auto& [strides, dilations] = op_.get<Windowing>();
    int64_t rank = in(0).rank();
    require(out().rank() == 2 * rank && all_at_least(strides, 1, rank) &&
                all_at_least(dilations, 1, rank),
            "each dimension needs a size, a positive stride and a positive dilation");
  }

  void pad() const {
    const auto& [low, high, interior] = op_.get<Padding>();
    int64_t rank = in(0).rank();
    require(in(1) == Type{out().element}, "the fill must be a scalar of the operand's type");
    require(all_at_least(low, -kMaxElements, rank) && all_at_least(high, -kMaxElements, rank) &&
                all_at_least(interior, 0, rank),
            "each dimension needs low, high and non-negative interior padding");
  }

  void concatenate() const {
    int64_t dim = op_.get<Along>().dim;
    require(distinct_below({dim}, out().rank()), "no such dimension");
    for (Type piece : types_of(op_.operands)) {
      if (piece.rank() == out().rank()) piece.dims[dim] = out().dims[dim];
      require(piece == out(), "the pieces may differ only in that dimension");
    }
  }

  void dynamic_window(const Type& window, int64_t first_start) const {
    require(fits(window.dims, in(0).dims), "the slice must fit in the operand");
    require(count() == first_start + window.rank(), "each dimension needs a start");
    for (int64_t i = first_start; i < count(); ++i) {
      require(in(i).rank() == 0 && is_integer(in(i).element), "starts must be integer scalars");
    }
  }

  void indexing(const Type& indices, const Dims& slices) const {
    const Indexing& map = op_.get<Indexing>();
    const Dims& operand = in(0).dims;
    int64_t rank = in(0).rank();
    require(is_integer(indices.element) && indices.rank() > 0 &&
                indices.dims.back() == std::ssize(map.start_dims),
            "the indices must be integers, one for each indexed dimension");
    require(distinct_below(map.window_dims, std::ssize(slices)) &&
                distinct_below(map.index_batch_dims, indices.rank() - 1) &&
                distinct_below(joined(map.start_dims, map.operand_batch_dims), rank) &&
                distinct_below(joined(map.window_operand_dims, map.operand_batch_dims), rank),
            "dimensions must exist and differ");
    require(pick(slices, complement(map.window_dims, std::ssize(slices))) ==
                    Dims(indices.dims.begin(), indices.dims.end() - 1) &&
                pick(indices.dims, map.index_batch_dims) == pick(operand, map.operand_batch_dims),
            "the batch sizes must agree");
    require(fits(pick(slices, map.window_dims), pick(operand, map.window_operand_dims)),
            "the window must fit in the operand");
  }

  void combiner(bool compares = false) const {
    std::vector<Type> scalars;
    for (const Type& type : op_.types) scalars.push_back({type.element});
    const Region& region = *op_.regions[0];
    require(
        types_of(region.parameters) == joined(scalars, scalars) &&
            types_of(region.results) == (compares ? std::vector{Type{ElementType::Bool}} : scalars),
        "the combiner must map two scalars of each input's type to one");
    for (const auto& op : region.ops) {
      bool is_leaf = op->opcode == Opcode::Parameter || op->opcode == Opcode::Constant;
      require((is_leaf || is_elementwise(op->opcode)) && op->type().rank() == 0,
              "the combiner may hold only scalar arithmetic");
    }
  }

  void scatter() const {
    int64_t n = std::ssize(op_.types);
    require(n > 0 && count() == 2 * n + 1, "each input needs its updates");
    for (int64_t i = 0; i < n; ++i) {
      require(in(i).dims == in(0).dims && in(n + 1 + i) == Type{in(i).element, in(n + 1).dims},
              "inputs must have one shape, and updates one shape and their input's type");
    }
    indexing(in(n), in(n + 1).dims);
    combiner();
  }

  void blocked_scatter() const {
    require(is_float(in(0).element) && in(3).element == in(0).element,
            "the input and the updates must be floats of one type");
    indexing(in(1), in(3).dims);
    require(in(2) == Type{ElementType::I32, {in(1).dims.begin(), in(1).dims.end() - 1}},
            "each index needs a slot");
  }

  void inputs_and_initial_values() const {
    int64_t n = std::ssize(op_.types);
    require(n > 0 && count() == 2 * n, "each input needs an initial value");
    for (int64_t i = 0; i < n; ++i) {
      require(in(i).dims == in(0).dims, "the shapes must agree");
      require(in(n + i) == Type{in(i).element}, "initial values are scalars of the input's type");
    }
  }

  void reduce() const {
    inputs_and_initial_values();
    const Dims& dims = op_.get<ReducedDims>().dims;
    require(distinct_below(dims, in(0).rank()) && std::ranges::is_sorted(dims),
            "dimensions must exist and ascend");
    combiner();
  }

  void scan() const {
    inputs_and_initial_values();
    require(out().rank() == 3, "the inputs must have three dimensions");
    combiner();
  }

  void bitonic_sort() const {
    require(out().rank() == 2 && out().dims[1] > 1 && std::has_single_bit<uint64_t>(out().dims[1]),
            "the rows' length must be a power of two");
    combiner(true);
  }

  void sort() const {
    auto [dim, kept] = op_.get<Sorting>();
    require(count() > 0 && distinct_below({dim}, in(0).rank()), "no such dimension");
    require(kept >= 0 && kept <= in(0).dims[dim], "it cannot keep more elements than there are");
    std::vector<Type> pairs;
    for (Value x : op_.operands) {
      require(x.dims() == in(0).dims, "the shapes must agree");
      pairs.insert(pairs.end(), 2, {x.element()});
    }
    const Region& comparator = *op_.regions[0];
    require(types_of(comparator.parameters) == pairs &&
                types_of(comparator.results) == std::vector{Type{ElementType::Bool}},
            "the comparator must map two elements of each operand to a bool");
  }

  void convolution() const {
    const char* broken = broken_rule(*op_.get<ConvolutionPtr>(), in(0), in(1));
    require(!broken, broken);
  }

  void dot() const {
    const auto& [lhs, rhs, precision] = op_.get<Contraction>();
    int64_t limit = out().rank() + in(0).rank();
    require(in(0).element == in(1).element && in(0).element != ElementType::Bool &&
                out().element != ElementType::Bool,
            "the operands must be numbers of one type");
    require(std::ssize(lhs) == in(0).rank() && std::ssize(rhs) == in(1).rank() &&
                distinct_below(lhs, limit) && distinct_below(rhs, limit),
            "each dimension needs a label of its own");
    for (int64_t label = 0; label < limit; ++label) {
      Dims sizes;
      if (label < out().rank()) sizes.push_back(out().dims[label]);
      if (contains(lhs, label)) sizes.push_back(in(0).dims[position(lhs, label)]);
      if (contains(rhs, label)) sizes.push_back(in(1).dims[position(rhs, label)]);
      require(sizes.size() != 1, "a dimension has no partner");
      require(sizes.empty() || sizes == Dims(sizes.size(), sizes[0]), "the sizes must agree");
    }
  }

  void attention() const {
    require(op_.regions.size() == 2 && op_.operands.size() > op_.regions[0]->parameters.size() +
                                                                 op_.regions[1]->parameters.size(),
            "it needs two regions and their inputs");
    Attention parts = Attention::of(op_);
    require(in(0).rank() == 3 && in(2).rank() == 3, "the operands must have three dimensions");
    int64_t batches = in(0).dims[0], queries = in(0).dims[1], keys = in(2).dims[1];
    require(in(1) == Type{in(0).element, {batches, keys, in(0).dims[2]}} &&
                in(2) == Type{in(0).element, {batches, keys, in(2).dims[2]}},
            "the query, key and value must agree");
    for (Value input : joined(parts.logit_inputs, parts.weight_inputs)) {
      require(input.dims() == Dims{batches, queries, keys}, "inputs have the shape of the scores");
    }
    Type bound{ElementType::I32, {batches, (queries + kAttentionBand - 1) / kAttentionBand}};
    require(parts.bounds.empty() ||
                types_of(parts.bounds) == std::vector{bound, bound, Type{ElementType::F32}},
            "each band of queries needs its bounds");
    require(std::ssize(parts.roles.roles) == out().rank(), "each dimension needs a role");
    Dims extents(3, 1);
    for (int64_t dim = 0; dim < out().rank(); ++dim)
      extents.at(parts.roles.roles[dim]) *= out().dims[dim];
    require(extents == Dims{batches, queries, in(2).dims[2]}, "the sizes must agree");
  }

  void attention_gradient() const {
    const auto& sums = op_.get<ScoreSums>();
    require(op_.regions.size() == 2 && sums.products > 0 && in(0).rank() == 3 &&
                count() >= sums.products + sums.values + std::ssize(op_.regions[0]->parameters),
            "it needs two regions and their inputs");
    AttentionGradient parts = AttentionGradient::of(op_);
    int64_t batches = in(0).dims[0], queries = in(0).dims[1], keys = parts.keys[0].dims().at(1);
    auto holds = [&](Value x, int64_t rows, Value like) {
      return x.type() == Type{in(0).element, {batches, rows, like.dims().back()}};
    };
    for (int64_t i = 0; i < sums.products; ++i) {
      require(holds(parts.queries[i], queries, parts.keys[i]) &&
                  holds(parts.keys[i], keys, parts.keys[i]),
              "the queries and keys must agree");
    }
    for (Value value : parts.values)
      require(holds(value, keys, parts.values[0]), "the values must agree");
    for (Value input : parts.inputs) {
      require(input.dims() == Dims{batches, queries, keys}, "inputs have the shape of the scores");
    }
    Type bound{ElementType::I32, {batches, (queries + kAttentionBand - 1) / kAttentionBand}};
    require(parts.bounds.empty() || types_of(parts.bounds) == std::vector{bound, bound},
            "each band of queries needs its bounds");
    require(op_.types.size() == parts.weigh->results.size() &&
                std::ssize(op_.types) == std::max<int64_t>(sums.values, 1),
            "each result needs a weight");
  }

  void resident() const {
    if (is_grid(op_))
      return require(takes_its_operands(op_),
                     "the body must take the results' arrays, the other operands and an i32");
    std::vector<Type> stacked = types_of(op_.regions[0]->parameters);
    if (count() > 0 && stacked == types_of(op_.operands)) return;
    require(count() > 0 && in(0).rank() > 0, "it needs an operand with a first dimension");
    for (size_t i = 0; i < std::min<size_t>(stacked.size(), count()); ++i) {
      int64_t slices = in(i).rank() > 0 ? in(i).dims[0] : 0;
      bool is_shared = slices > 0 && in(0).dims[0] % slices == 0;
      stacked[i].dims.insert(stacked[i].dims.begin(), is_shared ? slices : in(0).dims[0]);
    }
    require(stacked == types_of(op_.operands), "the body must take one slice of each operand");
  }

  void while_loop() const {
    std::vector<Type> types = types_of(op_.operands);
    const Region& condition = *op_.regions[0];
    require(
        types_of(condition.parameters) == types && types_of(op_.regions[1]->parameters) == types,
        "the condition and the body must take the operands");
    require(types_of(condition.results) == std::vector{Type{ElementType::Bool}},
            "the condition must give one bool");
    types.resize(std::min(types.size(), op_.types.size()));
    require(types == op_.types, "the body must return the types that it takes");
  }

  void case_of() const {
    require(!op_.regions.empty() && in(0) == Type{ElementType::I32},
            "it needs a branch and an i32 index");
    std::vector<Type> types = types_of({op_.operands.begin() + 1, op_.operands.end()});
    for (const RegionPtr& branch : op_.regions) {
      require(types_of(branch->parameters) == types && types_of(branch->results) == op_.types,
              "all branches must take the operands and return the same types");
    }
  }

  const Op& op_;
};

}  // namespace

void verify(const Op& op) { Verifier(op).run(); }

int64_t padded_size(int64_t size, int64_t low, int64_t high, int64_t interior) {
  // Saturates beyond any valid size, so that a wild attribute cannot wrap round to a plausible one.
  __int128 gaps = static_cast<__int128>(std::max<int64_t>(size - 1, 0)) * interior;
  return std::clamp<__int128>(gaps + low + size + high, -2 * kMaxElements, 2 * kMaxElements);
}

int64_t window_count(int64_t size, int64_t window, int64_t stride, int64_t dilation) {
  int64_t span = padded_size(window, 0, 0, dilation - 1);
  return size <= 0 || span > size ? 0 : (size - span) / stride + 1;
}

}  // namespace kermes::ir
