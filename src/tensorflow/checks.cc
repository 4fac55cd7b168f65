#include "tensorflow/checks.h"

#include <algorithm>

#include "support/error.h"
#include "tensorflow/program.h"

namespace kermes::tensorflow {
namespace {

using Check = std::function<void(const Call&)>;

Dims variable_dims(const Call& call) { return Variable(call, 0).type().dims; }

// There are none for shapes that the op itself will refuse.
Dims some_of(const Dims& dims, int64_t first, int64_t count) {
  if (first < 0 || count > std::ssize(dims) - first) return {};
  return {dims.begin() + first, dims.begin() + first + count};
}

// Each row of the input is one index into the first dimensions.
void check_rows(const Call& call, int input, const Dims& dims) {
  Dims indices = call.type(input).dims;
  require_in_range("indices", call.integers(input),
                   some_of(dims, 0, indices.empty() ? 0 : indices.back()));
}

Check gather(const Node& node) {
  return [op = std::string(node.op()), batch_dims = node.integer("batch_dims")](const Call& call) {
    Dims params = op == "ResourceGather" ? variable_dims(call) : call.type(0).dims;
    if (op == "GatherNd") return check_rows(call, 1, params);
    int64_t axis = op == "GatherV2" ? call.scalar(2) : batch_dims;
    if (axis < 0) axis += std::ssize(op == "GatherV2" ? params : call.type(1).dims);
    require_in_range("indices", call.integers(1), some_of(params, axis, 1));
  };
}

Check scatter(const Node& node) {
  return [divides = node.op() == "ResourceScatterDiv"](const Call& call) {
    require_in_range("indices", call.integers(1), some_of(variable_dims(call), 0, 1));
    if (!divides) return;
    Program p(call);
    Value updates = p.input(2);
    if (p.any(p.compare(updates, "EQ", p.zeros(updates.type)))) {
      invalid_argument("updates must not contain 0");
    }
  };
}

Check variable_scatter_nd(const Node& node) {
  if (node.text("bad_indices_policy") == "IGNORE") return nullptr;
  return [](const Call& call) { check_rows(call, 1, variable_dims(call)); };
}

// By default, TensorFlow's API lets a GPU ignore these indices.
Check scatter_nd(const Node& node) {
  if (node.text("bad_indices_policy") != "ERROR") return nullptr;
  if (node.op() == "ScatterNd")
    return [](const Call& call) { check_rows(call, 0, call.integers(2)); };
  return [](const Call& call) { check_rows(call, 1, call.type(0).dims); };
}

Check sparse_to_dense(const Node& node) {
  return [is_ordered = node.flag("validate_indices")](const Call& call) {
    Dims indices = call.integers(0), dims = call.integers(1);
    if (dims.empty() || indices.size() % dims.size() != 0) return;
    require_in_range("indices", indices, dims);
    for (size_t at = dims.size(); is_ordered && at < indices.size(); at += dims.size()) {
      std::span index(&indices[at], dims.size()), previous(&indices[at - dims.size()], dims.size());
      if (std::ranges::lexicographical_compare(previous, index)) continue;
      invalid_argument("indices[", at / dims.size(), "] is ",
                       std::ranges::equal(previous, index)
                           ? "repeated"
                           : "out of order. tf.sparse.reorder sorts the indices");
    }
  };
}

bool has_negative(const Call& call, int input) {
  return std::ranges::any_of(call.integers(input), [](int64_t x) { return x < 0; });
}

Check bincount(const Node&) {
  return [](const Call& call) {
    if (has_negative(call, 0)) invalid_argument("Input arr must be non-negative");
  };
}

Check partition(const Node& node) {
  return [count = node.integer("num_partitions")](const Call& call) {
    require_in_range("partitions", call.integers(1), {count});
  };
}

Check reverse_sequence(const Node& node) {
  return [axis = node.integer("seq_dim")](const Call& call) {
    for (int64_t length : some_of(call.type(0).dims, axis, 1)) {
      require_in_range("seq_lengths", call.integers(1), {length + 1});
    }
  };
}

Check band(const Node&) {
  return [](const Call& call) {
    Dims dims = call.type(0).dims, matrix = some_of(dims, std::ssize(dims) - 2, 2);
    for (int i = 0; i < std::ssize(matrix); ++i) {
      if (int64_t width = call.scalar(1 + i); width > matrix[i]) {
        invalid_argument(i == 0 ? "num_lower" : "num_upper", " must be negative or at most ",
                         matrix[i], ", and is ", width);
      }
    }
  };
}

Check division(const Node& node) {
  if (!is_integer(node.type("T"))) return nullptr;
  // The CPU's kernels report it so.
  auto code = node.op().starts_with("Truncate") ? ErrorCode::Internal : ErrorCode::InvalidArgument;
  return [code](const Call& call) {
    if (call.type(0).size() != 0 && std::ranges::count(call.integers(1), 0) > 0) {
      fail(code, "Integer division by zero");
    }
  };
}

Check power(const Node& node) {
  if (!is_integer(node.type("T"))) return nullptr;
  return [](const Call& call) {
    if (call.type(0).size() != 0 && has_negative(call, 1)) {
      invalid_argument("Integers to negative integer powers are not allowed");
    }
  };
}

Check eigh(const Node&) {
  return [](const Call& call) {
    Program p(call);
    Value x = p.input(0);
    int64_t rank = std::ssize(x.type.dims);
    if (rank < 2 || x.type.dims.back() < 2) return;
    Type places{DataType::Int32, x.type.dims};
    Value is_read = p.compare(p.iota(places, rank - 2), "GE", p.iota(places, rank - 1));
    Value is_bad = p.compare(p.map("subtract", {x, x}), "NE", p.zeros(x.type));
    if (p.any(p.map("and", {is_read, is_bad}))) {
      invalid_argument(
          "Self-adjoint eigen decomposition was not successful: the input is not finite");
    }
  };
}

// Each gives the check for a node, or none.
constexpr std::pair<std::string_view, Check (*)(const Node&)> kChecks[] = {
    {"Gather", gather},
    {"GatherV2", gather},
    {"GatherNd", gather},
    {"ResourceGather", gather},
    {"ResourceScatterAdd", scatter},
    {"ResourceScatterSub", scatter},
    {"ResourceScatterMul", scatter},
    {"ResourceScatterDiv", scatter},
    {"ResourceScatterMax", scatter},
    {"ResourceScatterMin", scatter},
    {"ResourceScatterUpdate", scatter},
    {"ResourceScatterNdAdd", variable_scatter_nd},
    {"ResourceScatterNdSub", variable_scatter_nd},
    {"ResourceScatterNdUpdate", variable_scatter_nd},
    {"ScatterNd", scatter_nd},
    {"TensorScatterAdd", scatter_nd},
    {"TensorScatterSub", scatter_nd},
    {"TensorScatterUpdate", scatter_nd},
    {"SparseToDense", sparse_to_dense},
    {"Bincount", bincount},
    {"DenseBincount", bincount},
    {"DynamicPartition", partition},
    {"ReverseSequence", reverse_sequence},
    {"MatrixBandPart", band},
    {"Div", division},
    {"FloorDiv", division},
    {"FloorMod", division},
    {"Mod", division},
    {"TruncateDiv", division},
    {"TruncateMod", division},
    {"Pow", power},
    {"SelfAdjointEigV2", eigh},
};

}  // namespace

void require_in_range(std::string_view name, const std::vector<int64_t>& indices,
                      const Dims& sizes) {
  for (size_t i = 0; !sizes.empty() && i < indices.size(); ++i) {
    if (int64_t size = sizes[i % sizes.size()]; indices[i] < 0 || indices[i] >= size) {
      invalid_argument(name, '[', i, "] = ", indices[i], " is not in [0, ", size, ')');
    }
  }
}

Wrapper find_check(std::string_view op) {
  const auto* found = std::ranges::find(kChecks, op, [](const auto& row) { return row.first; });
  if (found == std::end(kChecks)) return nullptr;
  return [make = found->second](const Node& node, Kernel unchecked) -> Kernel {
    Check check = make(node);
    if (!check) return unchecked;
    return [=](const Call& call) {
      check(call);
      unchecked(call);
    };
  };
}

}  // namespace kermes::tensorflow
