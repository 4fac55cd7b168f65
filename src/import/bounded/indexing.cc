// Gather and scatter on tensors of run-time sizes.
#include "import/bounded/rules.h"

namespace kermes::import::bounded {
namespace {

using ir::Dims;
using ir::Term;
using ir::Value;
using ir::Values;

// How the dimensions of a gather's result, or a scatter's updates, match the other tensors'.
struct Layout {
  Dims window, window_operand;
  Dims batch, batch_indices;
};

Layout layout_of(const SizedSite& op, size_t indices, int64_t rank, const Dims& window,
                 const Dims& not_walked) {
  int64_t components = op.site.integer("index_vector_dim"), count = op.site.operand(indices).rank();
  if (components >= 0 && components < count) op.refuse(indices, components, "an index's length");
  Layout layout{window, ir::complement(not_walked, op.site.operand(0).rank()),
                ir::complement(window, rank), ir::complement({components}, count)};
  op.site.require(layout.window.size() == layout.window_operand.size() &&
                      layout.batch.size() == layout.batch_indices.size() &&
                      std::ssize(layout.window) + std::ssize(layout.batch) == rank,
                  "the dimension numbers must agree with the ranks");
  return layout;
}

void unify_batches(SizedSite& op, const Dims& of_operand, size_t indices, const Dims& of_indices) {
  op.site.require(of_operand.size() == of_indices.size(), "batch dimensions must be in pairs");
  for (size_t i = 0; i < of_operand.size(); ++i) op.unify(0, of_operand[i], indices, of_indices[i]);
}

Values gather(SizedSite& op) {
  const Site& site = op.site;
  const Dims& dims = site.result_type().dims;
  Dims batch = site.dims("operand_batching_dims");
  unify_batches(op, batch, 1, site.dims("start_indices_batching_dims"));
  Layout layout = layout_of(op, 1, std::ssize(dims), site.dims("offset_dims"),
                            ir::joined(site.dims("collapsed_slice_dims"), batch));
  Sizes sizes = op.no_sizes();
  for (size_t i = 0; i < layout.batch.size(); ++i) {
    sizes[layout.batch[i]] = op.size(1, layout.batch_indices[i]);
  }
  Value& x = op.site.operands[0];
  for (int64_t dim = 0; dim < x.rank(); ++dim) {
    if (!op.size(0, dim) || ir::contains(batch, dim)) continue;
    int64_t walked = ir::position(layout.window_operand, dim);
    int64_t length = walked < 0 ? 1 : dims[layout.window[walked]];
    if (walked >= 0 && length == x.dims()[dim]) {
      sizes[layout.window[walked]] = op.size(0, dim);
    } else if (length == 1) {
      x = edge_padded(op.b, x, dim, op.size(0, dim));
    } else {
      op.refuse(0, dim, "a dimension that a window covers in part");
    }
  }
  return op.finish(sizes);
}

// The updates in the padding are sent out of range, where they are dropped.
Values scatter(SizedSite& op) {
  const Site& site = op.site;
  size_t indices = site.result_types.size(), updates = indices + 1;
  site.require(indices > 0, "too few results");
  op.unify_all(0, indices);
  op.unify_all(updates, updates + indices);
  Dims batch = site.dims("input_batching_dims");
  unify_batches(op, batch, indices, site.dims("scatter_indices_batching_dims"));
  Layout layout =
      layout_of(op, indices, site.operand(updates).rank(), site.dims("update_window_dims"),
                ir::joined(site.dims("inserted_window_dims"), batch));
  for (size_t i = 0; i < layout.window.size(); ++i) {
    int64_t dim = layout.window_operand[i], length = site.operand(updates).dims()[layout.window[i]];
    bool is_whole = length == site.operand(0).dims()[dim];
    if (!is_whole || !op.size(0, dim)) op.refuse(updates, layout.window[i], "a window");
    if (!is_whole && length > 1) op.refuse(0, dim, "a dimension that a window covers in part");
  }
  for (size_t i = 0; i < layout.batch.size(); ++i) {
    op.unify(indices, layout.batch_indices[i], updates, layout.batch[i]);
  }
  Value& starts = op.site.operands[indices];
  if (op.sizes[indices] != Sizes(starts.rank())) {
    if (starts.type().size() == 0) site.unsupported("a run-time size for indices that are empty");
    Term wide =
        Term(op.b, starts).convert(ir::is_signed(starts.element()) ? starts.element() : kSize);
    starts = is_within(op.b, starts.dims(), op.sizes[indices]).select(wide, wide.like(-1));
  }
  return op.finish(op.sizes[0]);
}

constexpr NamedSizedRule kRules[] = {{"gather", gather}, {"scatter", scatter}};

}  // namespace

SizedRules indexing_rules() { return kRules; }

}  // namespace kermes::import::bounded
