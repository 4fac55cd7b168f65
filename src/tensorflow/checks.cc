#include "tensorflow/checks.h"

#include <algorithm>

#include "support/error.h"
#include "tensorflow/c_api.h"
#include "tensorflow/fault.h"
#include "tensorflow/registry.h"
#include "tensorflow/suspects.h"

namespace kermes::tensorflow {
namespace {

using enum DataType;

// One run of a check.
class Checker {
 public:
  Checker(const Call& call, std::string_view op) : call(call), p(call), op_(op) {}

  // Fails if any element of `is_bad` holds. The message takes the first one's position, and then
  // that element of each of `details`.
  void refuse(const Value& is_bad, std::string_view message, const std::vector<Value>& details = {},
              ErrorCode code = ErrorCode::InvalidArgument) {
    int64_t size = is_bad.type.size();
    if (size == 0) return;
    Type place{size <= INT32_MAX ? Int32 : Int64, {}};
    Value none = p.constant(place, cat(size)), places = p.iota({place.element, {size}}, 0);
    places = p.select(p.reshape(is_bad, {size}), places, p.broadcast(none, {size}));
    std::vector numbers{p.reduce(places, 0, "minimum", none)};
    for (const Value& x : details) {
      numbers.push_back(
          p.reshape(p.gather(p.reshape(x, {size}), 0, p.reshape(numbers[0], {1})), {}));
    }
    fault =
        record_fault(p, fault ? *fault : p.zeros(fault_type()), p.compare(numbers[0], "LT", none),
                     Error(code, cat(op_, ": ", message)), numbers);
  }

  // Successive elements of the input select from dimensions of these sizes, in a cycle.
  void require_in_range(std::string_view name, int input, const Dims& sizes) {
    int64_t size = call.type(input).size(), width = std::ssize(sizes);
    if (size == 0 || width == 0 || size % width != 0) return;
    Value indices = p.reshape(p.convert(p.input(input), Int64), {size / width, width});
    Value limits = p.broadcast(p.integers(sizes), indices.type.dims, {1});
    refuse(p.compare(p.convert(indices, Uint64), "GE", p.convert(limits, Uint64)),
           cat(name, "[{}] = {} is not in [0, {})"), {indices, limits});
  }

  Value compare_with_zero(int input, std::string_view direction) {
    Value x = p.input(input);
    return p.compare(x, direction, p.zeros(x.type));
  }

  // Of the first input, or of the variable that it refers to. A cluster passes the variable's
  // value.
  Dims target_dims() const {
    bool is_variable = op_.starts_with("Resource") && !call.is_lowering();
    return is_variable ? Variable(call, 0).type().dims : call.type(0).dims;
  }

  const Call& call;
  Program p;
  std::optional<Value> fault;  // Empty as long as there is nothing to check.

 private:
  std::string_view op_;
};

using Check = std::function<void(Checker&)>;

// There are none for shapes that the op itself will refuse.
Dims some_of(const Dims& dims, int64_t first, int64_t count) {
  if (first < 0 || count > std::ssize(dims) - first) return {};
  return {dims.begin() + first, dims.begin() + first + count};
}

// Each row of the input is one index into the first dimensions.
void check_rows(Checker& c, int input, const Dims& dims) {
  Dims indices = c.call.type(input).dims;
  c.require_in_range("indices", input, some_of(dims, 0, indices.empty() ? 0 : indices.back()));
}

Check gather(const Node& node) {
  return [has_axis = node.op() == "GatherV2", batch_dims = node.integer("batch_dims")](Checker& c) {
    Dims params = c.target_dims();
    int64_t axis = has_axis ? c.call.scalar(2) : batch_dims;
    if (axis < 0) axis += std::ssize(has_axis ? params : c.call.type(1).dims);
    c.require_in_range("indices", 1, some_of(params, axis, 1));
  };
}

Check scatter(const Node& node) {
  return [divides = node.op() == "ResourceScatterDiv"](Checker& c) {
    c.require_in_range("indices", 1, some_of(c.target_dims(), 0, 1));
    if (divides) c.refuse(c.compare_with_zero(2, "EQ"), "updates must not contain 0");
  };
}

Check rows(const Node& node) {
  if (node.text("bad_indices_policy") == "IGNORE") return nullptr;
  return [](Checker& c) { check_rows(c, 1, c.target_dims()); };
}

// By default, TensorFlow's API lets a GPU ignore these indices.
Check scatter_nd(const Node& node) {
  if (node.text("bad_indices_policy") != "ERROR") return nullptr;
  if (node.op() != "ScatterNd") return rows(node);
  return [](Checker& c) { check_rows(c, 0, c.call.integers(2)); };
}

Check sparse_to_dense(const Node& node) {
  return [is_ordered = node.flag("validate_indices")](Checker& c) {
    Dims dims = c.call.integers(1);
    int64_t size = c.call.type(0).size(), rank = std::ssize(dims);
    if (rank == 0 || size % rank != 0) return;
    c.require_in_range("indices", 0, dims);
    int64_t count = size / rank;
    if (!is_ordered || count < 2) return;
    Value places = c.p.linear_indices(c.p.reshape(c.p.input(0), {count, rank}), dims);
    Value earlier = c.p.slice(places, {0}, {count - 1}), later = c.p.slice(places, {1}, {count});
    c.refuse(c.p.compare(earlier, "GT", later),
             "the index after indices[{}] is out of order. tf.sparse.reorder sorts the indices");
    c.refuse(c.p.compare(earlier, "EQ", later), "indices[{}] is repeated");
  };
}

Check bincount(const Node&) {
  return
      [](Checker& c) { c.refuse(c.compare_with_zero(0, "LT"), "Input arr must be non-negative"); };
}

Check partition(const Node& node) {
  return [count = node.integer("num_partitions")](Checker& c) {
    c.require_in_range("partitions", 1, {count});
  };
}

Check reverse_sequence(const Node& node) {
  return [axis = node.integer("seq_dim")](Checker& c) {
    for (int64_t length : some_of(c.call.type(0).dims, axis, 1)) {
      c.require_in_range("seq_lengths", 1, {length + 1});
    }
  };
}

Check band(const Node&) {
  return [](Checker& c) {
    Dims dims = c.call.type(0).dims, matrix = some_of(dims, std::ssize(dims) - 2, 2);
    for (int i = 0; i < std::ssize(matrix); ++i) {
      Value width = c.p.convert(c.p.input(1 + i), Int64);
      c.refuse(c.p.compare(width, "GT", c.p.constant(width.type, cat(matrix[i]))),
               cat(i == 0 ? "num_lower" : "num_upper", " must be negative or at most ", matrix[i]));
    }
  };
}

Check division(const Node& node) {
  if (!is_integer(node.type("T"))) return nullptr;
  // The CPU's kernels report it so.
  auto code = node.op().starts_with("Truncate") ? ErrorCode::Internal : ErrorCode::InvalidArgument;
  return [code](Checker& c) {
    if (c.call.type(0).size() == 0) return;
    c.refuse(c.compare_with_zero(1, "EQ"), "Integer division by zero", {}, code);
  };
}

Check power(const Node& node) {
  if (!is_integer(node.type("T"))) return nullptr;
  return [](Checker& c) {
    if (c.call.type(0).size() == 0) return;
    c.refuse(c.compare_with_zero(1, "LT"), "Integers to negative integer powers are not allowed");
  };
}

Check eigh(const Node&) {
  return [](Checker& c) {
    Program& p = c.p;
    Value x = p.input(0);
    int64_t rank = std::ssize(x.type.dims);
    if (rank < 2 || x.type.dims.back() < 2) return;
    Type places{Int32, x.type.dims};
    Value is_read = p.compare(p.iota(places, rank - 2), "GE", p.iota(places, rank - 1));
    Value is_bad = p.compare(p.map("subtract", {x, x}), "NE", p.zeros(x.type));
    c.refuse(p.map("and", {is_read, is_bad}),
             "Self-adjoint eigen decomposition was not successful: the input is not finite");
  };
}

// Each gives the check for a node, or none.
constexpr std::pair<std::string_view, Check (*)(const Node&)> kChecks[] = {
    {"Gather", gather},
    {"GatherV2", gather},
    {"GatherNd", rows},
    {"ResourceGather", gather},
    {"ResourceGatherNd", rows},
    {"ResourceScatterAdd", scatter},
    {"ResourceScatterSub", scatter},
    {"ResourceScatterMul", scatter},
    {"ResourceScatterDiv", scatter},
    {"ResourceScatterMax", scatter},
    {"ResourceScatterMin", scatter},
    {"ResourceScatterUpdate", scatter},
    {"ResourceScatterNdAdd", rows},
    {"ResourceScatterNdSub", rows},
    {"ResourceScatterNdMax", rows},
    {"ResourceScatterNdMin", rows},
    {"ResourceScatterNdUpdate", rows},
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

Check find_check(const Node& node) {
  const auto* found =
      std::ranges::find(kChecks, node.op(), [](const auto& row) { return row.first; });
  return found == std::end(kChecks) ? nullptr : found->second(node);
}

bool writes_variable(std::string_view op) {
  if (op.starts_with("ResourceGather")) return false;
  auto is_prefix = [op](std::string_view prefix) { return op.starts_with(prefix); };
  return std::ranges::any_of(std::array{"Assign", "Resource", "Rng", "Stateful"}, is_prefix);
}

// Its last input is the fault so far.
Kernel make_check_op(const Node& node) {
  Node subject(node.text("node"));
  return [check = find_check(subject), op = std::string(subject.op())](const Call& call) {
    Checker c(call, op);
    c.fault = c.p.input(call.input_count() - 1);
    if (check) check(c);
    c.p.finish(*c.fault);
  };
}

}  // namespace

bool has_check(const Node& node) { return find_check(node) != nullptr; }

Kernel checked(const Node& node, Kernel kernel) {
  auto run_check = [check = find_check(node), op = std::string(node.op())](const Call& call) {
    if (!check) return Buffer();
    Checker c(call, op);
    check(c);
    return c.fault ? c.p.run(*c.fault) : nullptr;
  };
  // On the host there is no card to keep busy.
  if (writes_variable(node.op()) || client->is_host()) {
    return [=, kernel = std::move(kernel),
            takes_over = node.op() == "AssignVariableOp"](const Call& call) {
      if (Buffer fault = run_check(call)) {
        if (std::optional<Error> error = read_fault(fault.get())) throw Error(*error);
      }
      if (takes_over && call.type(1).size() != 0) suspects::clear(call.buffer(1));
      kernel(call);
    };
  }
  return [=, kernel = std::move(kernel)](const Call& call) {
    suspects::Deferral deferral;
    if (Buffer fault = run_check(call)) deferral.add(std::move(fault));
    kernel(call);
    deferral.finish();
  };
}

void register_check_op() {
  constexpr char kOp[] = "KermesCheck";
  TF_OpDefinitionBuilder* builder = c_api().TF_NewOpDefinitionBuilder(kOp);
  c_api().TF_OpDefinitionBuilderAddAttr(builder, "node: string");
  c_api().TF_OpDefinitionBuilderAddAttr(builder, "T: list(type)");
  c_api().TF_OpDefinitionBuilderAddInput(builder, "inputs: T");
  c_api().TF_OpDefinitionBuilderAddInput(builder, "earlier: double");
  c_api().TF_OpDefinitionBuilderAddOutput(builder, "fault: double");
  Status status;
  c_api().TF_RegisterOpDefinition(builder, status);
  tensorflow::check(status);
  register_lowering({.op = kOp}, make_check_op);
}

}  // namespace kermes::tensorflow
