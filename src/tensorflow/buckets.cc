#include "tensorflow/buckets.h"

#include <algorithm>
#include <bit>
#include <map>
#include <optional>

#include "tensorflow/internals.h"
#include "tensorflow/program.h"
#include "tensorflow/suspects.h"

namespace kermes::tensorflow {
namespace {

constexpr size_t kExactLengths = 3;      // A model's own shapes change no more than this.
constexpr int kUsesWorthAProgram = 256;  // By then, padding has cost as much as compiling.
constexpr int64_t kMostBytes = 4 << 20;

// clang-format off
constexpr std::string_view kElementwise[] = {
    "Abs", "Add", "AddN", "AddV2", "Atan", "Atan2", "BiasAdd", "BitwiseAnd", "BitwiseOr",
    "BitwiseXor", "Cast", "Ceil", "ClipByValue", "Cos", "Div", "DivNoNan", "Elu", "EluGrad", "Equal",
    "Erf", "Exp", "Expm1", "Floor", "FloorDiv", "FloorMod", "Greater", "GreaterEqual", "IsFinite",
    "IsInf", "IsNan", "LeakyRelu", "Less", "LessEqual", "Log", "Log1p", "LogicalAnd", "LogicalNot",
    "LogicalOr", "Maximum", "Minimum", "Mul", "MulNoNan", "Neg", "NotEqual", "OnesLike", "Pow",
    "RealDiv", "Reciprocal", "Relu", "Relu6", "ReluGrad", "Round", "Rsqrt", "RsqrtGrad", "SelectV2",
    "Sigmoid", "SigmoidGrad", "Sign", "Sin", "Softplus", "Sqrt", "SqrtGrad", "Square",
    "SquaredDifference", "Sub", "Tan", "Tanh", "TanhGrad", "ZerosLike",
};
// clang-format on

// What becomes of the rows. Those that are added repeat others, unless they are summed.
enum class Fate { Kept, Searched, Summed, Averaged };

struct Rows {
  std::vector<int> inputs;  // Those that have them.
  Fate fate = Fate::Kept;
};

// Gives no inputs if the op cannot be padded, or its error would then name the wrong shapes.
using Rule = std::function<Rows(const Call&, const std::vector<Type>&)>;

Rows elementwise(const Call&, const std::vector<Type>& types) {
  Dims common;  // Backwards.
  for (const Type& type : types) {
    common.resize(std::max(common.size(), type.dims.size()), 1);
    for (size_t i = 0; i < type.dims.size(); ++i) {
      int64_t size = type.dims.rbegin()[i];
      if (size != 1 && common[i] != 1 && common[i] != size) return {};
      if (size != 1) common[i] = size;
    }
  }
  Rows rows;
  for (int i = 0; i < std::ssize(types) && !common.empty(); ++i) {
    const Dims& dims = types[i].dims;
    if (dims.size() == common.size() && dims[0] == common.back()) rows.inputs.push_back(i);
  }
  return rows;
}

Rule reduction(std::optional<Fate> along_rows) {
  return [=](const Call& call, const std::vector<Type>& types) -> Rows {
    auto is_first = [&](int64_t axis) { return axis == 0 || axis == -std::ssize(types[0].dims); };
    if (std::ranges::none_of(call.integers(1), is_first)) return {{0}};
    bool is_wide = types[0].element == DataType::Float || types[0].element == DataType::Double;
    if (!along_rows || (along_rows == Fate::Averaged && !is_wide)) return {};
    return {{0}, *along_rows};
  };
}

Rule when_rank_is_over(size_t rank, int input, Fate fate = Fate::Kept) {
  return [=](const Call&, const std::vector<Type>& types) {
    return types[input].dims.size() > rank ? Rows{{input}, fate} : Rows{};
  };
}

Rule find_rule(const Node& node) {
  std::string_view op = node.op();
  if (std::ranges::count(kElementwise, op) && node.text("data_format") != "NCHW")
    return elementwise;
  if (op == "Softmax" || op == "LogSoftmax") return when_rank_is_over(1, 0);
  if (op == "GatherNd") return when_rank_is_over(1, 1);
  if (op == "Where") return when_rank_is_over(0, 0, Fate::Summed);
  if (op == "Sum") return reduction(Fate::Summed);
  if (op == "Mean") return reduction(Fate::Averaged);
  if (op == "Prod") return reduction(std::nullopt);
  for (std::string_view search : {"All", "Any", "ArgMax", "ArgMin", "Max", "Min"}) {
    if (op == search) return reduction(Fate::Searched);
  }
  if (op == "GatherV2" && node.integer("batch_dims") == 0) {
    return [](const Call& call, const auto&) { return call.scalar(2) == 0 ? Rows{{1}} : Rows{}; };
  }
  if (op == "MatMul" && !node.flag("transpose_a")) {
    return [depth = node.flag("transpose_b")](const Call&, const std::vector<Type>& types) {
      const Dims &a = types[0].dims, &b = types[1].dims;
      return a.size() == 2 && b.size() == 2 && a[1] == b[depth] ? Rows{{0}} : Rows{};
    };
  }
  return nullptr;
}

// The numbers of rows that one kernel has seen, for each choice of the other dimensions.
class History {
 public:
  bool should_pad(const Dims& others, int64_t rows) {
    std::lock_guard lock(mutex_);
    std::map<int64_t, int>& uses = uses_[others];
    int& count =
        uses.try_emplace(rows, uses.size() < kExactLengths ? kUsesWorthAProgram : 0).first->second;
    if (count == kUsesWorthAProgram) return false;
    ++count;
    return true;
  }

 private:
  std::mutex mutex_;
  std::map<Dims, std::map<int64_t, int>> uses_;
};

Type with_rows(Type type, int64_t rows) {
  type.dims[0] = rows;
  return type;
}

Buffer extend(const Call& call, int input, int64_t rows, bool with_zeros) {
  const Type& type = call.type(input);
  Type added = with_rows(type, rows - type.dims[0]);
  std::vector<pjrt::Piece> pieces{{call.buffer(input), 0, type.bytes()}};
  Buffer zeros;
  if (with_zeros)
    zeros = client->upload(call.ordinal(), added, std::vector<char>(added.bytes()).data());
  if (added.size() != 0)
    pieces.push_back({zeros ? zeros.get() : call.buffer(input), 0, added.bytes()});
  return client->concatenate(pieces, with_rows(type, rows).dims);
}

void run_padded(const Call& call, const Kernel& kernel, const Rows& rows, int64_t count) {
  auto padded = static_cast<int64_t>(std::bit_ceil<uint64_t>(count));
  bool with_zeros = rows.fate == Fate::Summed || rows.fate == Fate::Averaged;
  {
    std::vector<std::shared_ptr<Tensor>> substitutes;
    for (int input : rows.inputs) {
      Type type = with_rows(call.type(input), padded);
      Buffer buffer = extend(call, input, padded, with_zeros);
      substitutes.push_back(internals::substitute_input(call.context(), input));
      call.replace(substitutes.back().get(), type, std::move(buffer));
    }
    kernel(Call(call.context(), false));  // The old one remembers the old shapes.
  }
  if (internals::has_failed(call.context())) return;
  Tensor* output = internals::output(call.context(), 0);
  Type type = type_of(output);
  if (rows.fate == Fate::Kept) {
    type.dims[0] = count;
    Buffer cut;
    if (type.size() != 0) {
      cut = client->concatenate({{{internals::buffer_of(output), 0, type.bytes()}}}, type.dims);
    }
    call.replace(output, type, std::move(cut));
  } else if (rows.fate == Fate::Averaged && type.size() != 0) {
    suspects::Deferral deferral;
    Program p(call);
    double ratio = static_cast<double>(padded) / static_cast<double>(count);
    Value scale = p.convert(p.upload({DataType::Double, {}}, &ratio), type.element);
    Value mean = p.input(type, internals::buffer_of(output));
    call.replace(output, type, p.run(p.map("multiply", {mean, p.broadcast(scale, type.dims)})));
  }
}

}  // namespace

Buffer repeat_rows(const Call& call, int input, int64_t rows) {
  return extend(call, input, rows, false);
}

Kernel bucketed(const Node& node, Kernel kernel) {
  Rule rule = find_rule(node);
  if (!rule || (node.op() == "Cast" && !has_info(node.type("DstT")))) return kernel;
  return
      [rule, kernel = std::move(kernel), history = std::make_shared<History>()](const Call& call) {
        const std::vector<Type>& types = call.types();
        Rows rows = rule(call, types);
        for (int input : rows.inputs) {
          const Type& type = types[input];
          bool is_small = has_info(type.element) && type.size() != 0 && type.bytes() <= kMostBytes;
          if (!is_small || type.dims.empty()) return kernel(call);
        }
        int64_t count = rows.inputs.empty() ? 1 : types[rows.inputs[0]].dims[0];
        if (std::has_single_bit<uint64_t>(count)) return kernel(call);
        Dims others;
        for (int i = 0; i < std::ssize(types); ++i) {
          others.push_back(-1);
          others.insert(others.end(), types[i].dims.begin() + std::ranges::count(rows.inputs, i),
                        types[i].dims.end());
        }
        history->should_pad(others, count) ? run_padded(call, kernel, rows, count) : kernel(call);
      };
}

}  // namespace kermes::tensorflow
