#include "tensorflow/gathers.h"

#include <algorithm>

#include "support/error.h"
#include "tensorflow/kernel.h"

namespace kermes::tensorflow {
namespace {

constexpr std::string_view kGathers[] = {"Gather", "GatherV2", "GatherNd", "ResourceGather"};

// The sizes of the dimensions that successive indices select from, in a cycle. There are none for
// shapes that the gather itself will refuse.
Dims indexed_sizes(const Call& call, std::string_view op, int64_t batch_dims) {
  Dims params = op == "ResourceGather" ? call.variable_dims(0) : call.type(0).dims;
  Dims indices = call.type(1).dims;
  int64_t first = 0, count = 1;
  if (op == "GatherNd") {
    count = indices.empty() ? 0 : indices.back();
  } else if (op == "GatherV2") {
    first = call.scalar(2);
    if (first < 0) first += std::ssize(params);
  } else {
    first = batch_dims < 0 ? batch_dims + std::ssize(indices) : batch_dims;
  }
  if (first < 0 || count > std::ssize(params) - first) return {};
  return {params.begin() + first, params.begin() + first + count};
}

void check_indices(const Call& call, const Dims& sizes) {
  if (sizes.empty()) return;
  std::vector<int64_t> indices = call.integers(1);
  for (size_t i = 0; i < indices.size(); ++i) {
    int64_t size = sizes[i % sizes.size()];
    if (size >= 0 && (indices[i] < 0 || indices[i] >= size)) {
      invalid_argument("indices[", i, "] = ", indices[i], " is not in [0, ", size, ')');
    }
  }
}

}  // namespace

bool is_gather(std::string_view op) { return std::ranges::count(kGathers, op) > 0; }

void register_checked_gather(const Definition& definition, KernelFactory* unchecked) {
  register_kernel(definition, [op = definition.op, unchecked](const Node& node) -> Kernel {
    std::shared_ptr<OpKernel> gather(unchecked->create(node.construction()));
    return [=, batch_dims = node.integer("batch_dims")](const Call& call) {
      check_indices(call, indexed_sizes(call, op, batch_dims));
      gather->compute(call.context());
    };
  });
}

}  // namespace kermes::tensorflow
