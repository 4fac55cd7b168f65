// Ops that rearrange tensors of run-time sizes.
#include <utility>

#include "import/bounded/rules.h"

namespace kermes::import::bounded {
namespace {

using ir::Dims;
using ir::Term;
using ir::Value;
using ir::Values;

Values broadcast_in_dim(SizedSite& op) {
  op.site.require(op.sizes.size() == 1, "it has one operand");
  Sizes sizes = op.no_sizes();
  for (int64_t from = 0; int64_t to : op.site.dims("broadcast_dimensions")) {
    bool grows = op.site.operand(0).dims()[from] != op.site.result_type().dims[to];
    if (!grows) sizes[to] = op.size(0, from);
    ++from;
  }
  return op.finish(sizes);
}

Values broadcast(SizedSite& op) {
  return op.finish(ir::joined(Sizes(op.site.dims("broadcast_sizes").size()), op.sizes[0]));
}

Values transpose(SizedSite& op) {
  return op.finish(ir::pick(op.sizes[0], op.site.dims("permutation")));
}

Values reverse(SizedSite& op) {
  Value x = op.site.operand(0);
  for (int64_t dim : op.site.dims("dimensions")) {
    Value size = op.size(0, dim);
    x = size ? rearranged(op.b, x, dim, size, [](Term i, Term n) { return n - 1 - i; })
             : op.b.reverse(x, {dim});
  }
  return op.finish({x}, op.sizes[0]);
}

// A slice keeps what there is of its range. One position is taken to exist.
bool keeps_size(const SizedSite& op, int64_t dim) {
  return op.size(0, dim) && (op.site.result_type().dims[dim] != 1 || op.is_declared(dim));
}

Values slice(SizedSite& op) {
  Sizes sizes = op.no_sizes();
  Dims starts = op.site.dims("start_indices"), strides = op.site.dims("strides");
  strides.resize(starts.size(), 1);
  for (int64_t dim = 0; dim < std::ssize(sizes); ++dim) {
    if (!keeps_size(op, dim)) continue;
    int64_t bound = op.site.result_type().dims[dim];
    Term count = (op.extent(0, dim) + (strides[dim] - 1 - starts[dim])) / strides[dim];
    sizes[dim] = bound == op.site.operand(0).dims()[dim] ? op.size(0, dim) : fitted(count, bound);
  }
  return op.finish(sizes);
}

Values dynamic_slice(SizedSite& op) {
  Sizes sizes = op.sizes[0];
  Value& x = op.site.operands[0];
  for (int64_t dim = 0; dim < x.rank(); ++dim) {
    int64_t length = op.site.result_type().dims[dim], slack = x.dims()[dim] - length;
    if (keeps_size(op, dim)) {
      Term start = fitted({op.b, op.site.operand(1 + dim)}, slack);
      if (slack > 0) sizes[dim] = fitted(op.extent(0, dim) - start, length);
    } else if (sizes[dim]) {
      x = edge_padded(op.b, x, dim, std::exchange(sizes[dim], {}));
    }
  }
  return op.finish(sizes);
}

// The patch's padding may reach past the end, so the target first grows by as much.
Value update_part(SizedSite& op, const Sizes& part) {
  ir::Builder& b = op.b;
  Value x = op.site.operand(0), patch = op.site.operand(1);
  Dims none(x.rank()), room = none;
  Values starts;
  for (int64_t dim = 0; dim < x.rank(); ++dim) {
    if (part[dim]) room[dim] = patch.dims()[dim];
    Term last = x.dims()[dim] - size_or_bound(b, part[dim], patch.dims()[dim]);
    starts.push_back(min(fitted({b, op.site.operand(2 + dim)}, x.dims()[dim]), last));
  }
  Value grown = b.pad(x, b.constant({x.element()}), {none, room, none});
  Term under(b, b.dynamic_slice(grown, starts, patch.dims()));
  Value blended = is_within(b, patch.dims(), part).select({b, patch}, under);
  return b.slice(b.update(grown, blended, starts), none, x.dims());
}

// As in XLA, a patch that spans a static dimension gives it its size: so a list of tensors learns
// the shape of its elements.
Values dynamic_update_slice(SizedSite& op) {
  Sizes sizes = op.sizes[0], part = op.sizes[1];
  for (int64_t dim = 0; dim < std::ssize(sizes); ++dim) {
    if (op.site.operand(0).dims()[dim] != op.site.operand(1).dims()[dim]) continue;
    if (!sizes[dim] && op.is_declared(dim)) sizes[dim] = part[dim];
    if (sizes[dim] == part[dim]) part[dim] = {};
  }
  return part == op.no_sizes() ? op.finish(sizes) : op.finish({update_part(op, part)}, sizes);
}

// The old padding becomes the start of the new.
Values pad(SizedSite& op) {
  Dims low = op.site.dims("edge_padding_low"), high = op.site.dims("edge_padding_high");
  Dims interior = op.site.dims("interior_padding"), padded;
  Sizes sizes = op.sizes[0];
  for (int64_t dim = 0; dim < std::ssize(sizes); ++dim) {
    if (!sizes[dim] || (low[dim] == 0 && high[dim] == 0 && interior[dim] == 0)) continue;
    Term size = op.extent(0, dim);
    sizes[dim] = fitted(size + max(size - 1, 0) * interior[dim] + (low[dim] + high[dim]),
                        op.site.result_type().dims[dim]);
    padded.push_back(dim);
  }
  op.mask(0, op.only(0, padded), op.site.operand(1));
  return op.finish(sizes);
}

// Each piece is written over the padding of the one before.
Values concatenate(SizedSite& op) {
  int64_t along = op.site.integer("dimension");
  Sizes sizes = op.no_sizes();
  for (const Sizes& piece : op.sizes) {
    for (size_t dim = 0; dim < sizes.size(); ++dim) {
      if (!sizes[dim]) sizes[dim] = piece[dim];
    }
  }
  if (!sizes[along]) return op.finish(sizes);

  Value whole = op.b.constant({op.site.result_type().element}, op.site.result_type().dims);
  Values starts(sizes.size(), op.b.constant({kSize}));
  for (size_t i = 0; i < op.sizes.size(); ++i) {
    whole = op.b.update(whole, op.site.operand(i), starts);
    starts[along] = Term(op.b, starts[along]) + op.extent(i, along);
  }
  sizes[along] = starts[along];
  return op.finish({whole}, sizes);
}

constexpr NamedSizedRule kRules[] = {
    {"broadcast", broadcast},
    {"broadcast_in_dim", broadcast_in_dim},
    {"concatenate", concatenate},
    {"dynamic_slice", dynamic_slice},
    {"dynamic_update_slice", dynamic_update_slice},
    {"pad", pad},
    {"reverse", reverse},
    {"slice", slice},
    {"transpose", transpose},
};

}  // namespace

SizedRules movement_rules() { return kRules; }

}  // namespace kermes::import::bounded
