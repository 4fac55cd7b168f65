#include "tensorflow/misses.h"

#include <algorithm>
#include <span>

#include "tensorflow/type.h"

namespace kermes::tensorflow {
namespace {

using enum DataType;

// clang-format off
constexpr std::string_view kAllTypes[] = {
    // These lose digits, or give nonsense in their tails.
    "Betainc", "Digamma", "Igamma", "IgammaGradA", "Igammac", "Lgamma", "Ndtri", "Polygamma", "Zeta",
    // These neither pivot nor scale, and miss a singular matrix.
    "MatrixInverse", "MatrixSolve", "Svd",
    // These differ for a NaN, an infinity or a colour out of range.
    "AdjustContrastv2", "AdjustHue", "AdjustSaturation", "HSVToRGB", "RGBToHSV",
    "Bucketize", "CumulativeLogsumexp", "LinSpace", "LowerBound", "UpperBound", "LRNGrad",
    "FakeQuantWithMinMaxArgsGradient", "FakeQuantWithMinMaxVarsGradient",
    "FakeQuantWithMinMaxVarsPerChannelGradient",
    "QuantizeAndDequantizeV2", "QuantizeAndDequantizeV3", "QuantizeAndDequantizeV4",
    "MaxPoolGradGrad", "MaxPoolGradGradV2", "MaxPool3DGradGrad",
    "TensorScatterMax", "TensorScatterMin",
    // These may round a value between two steps to the other one.
    "FakeQuantWithMinMaxArgs", "FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel",
    // These save another statistic for the gradient than the CPU's do. Their V3 forms agree.
    "FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormGrad", "FusedBatchNormGradV2",
    // Nothing compares these with the CPU's.
    "StochasticCastToInt", "ToBool", "UniformDequantize", "UniformQuantize", "UniformQuantizedAdd",
    "UniformQuantizedClipByValue", "UniformQuantizedConvolution", "UniformQuantizedDot",
    "UniformRequantize", "_FusedBatchNormEx", "_FusedConv2D", "_UnaryOpsComposition",
    "BesselI0", "BesselI1", "EuclideanNorm", "LogMatrixDeterminant", "MatrixDeterminant",
    "UnravelIndex",
    // The adapter has its own.
    "EluGrad", "SeluGrad", "ExtractImagePatches", "ResizeBilinear", "ResizeNearestNeighbor",
    "LeftShift", "RightShift", "ResourceApplyAdaMax", "ResourceApplyFtrl", "ResourceApplyFtrlV2",
    "InTopKV2", "ResizeBilinearGrad",
    // So it has for these, but not for complex numbers, whose conjugate XLA leaves out.
    "ReciprocalGrad", "RsqrtGrad", "SqrtGrad",
};

constexpr std::string_view kFloats[] = {
    // These tell 0 from -0 where the CPU does not, and the other way round.
    "Unique", "UniqueV2",
    // The adapter has its own.
    "Acos", "ArgMax", "ArgMin", "Relu6Grad", "ReluGrad", "ResourceScatterMax", "ResourceScatterMin",
    "MaxPool", "MaxPoolV2", "MaxPool3D", "MaxPoolGrad", "MaxPoolGradV2", "MaxPool3DGrad", "TopKV2",
};

constexpr std::string_view kComplex[] = {
    // Older releases take the wrong branch of these.
    "Acos", "Acosh",
    // These differ near zero or infinity.
    "Atanh", "DivNoNan", "Log", "Log1p", "Pow", "Rsqrt", "Sinh", "Xdivy", "Xlog1py", "Xlogy",
    // These mean something else, or are refused.
    "Bitcast", "Cholesky", "ClipByValue",
};
// clang-format on

bool contains(std::span<const std::string_view> ops, std::string_view op) {
  return std::ranges::find(ops, op) != ops.end();
}

bool misses(std::string_view op, DataType type) {
  if (op == "ConjugateTranspose") return !is_complex(type);  // Its result would be complex.
  if (op == "ResourceScatterNdSub") return type == Bool;
  if (op == "TensorStridedSliceUpdate")
    return type != Bool && !std::ranges::count(number_types(), type);
  // A sum would overflow, or the type is refused.
  if (is_integer(type)) return op == "Mean" || op == "Round";
  if (type == Half || type == Bfloat16) {
    if (op == "L2Loss" || op == "LRN" || op == "Qr" || op == "Range") return true;
  }
  return is_complex(type) ? contains(kComplex, op) : is_float(type) && contains(kFloats, op);
}

// XLA would look at both parts of a complex number to make a bool, and the CPU looks at one.
std::vector<Definition> split_cast(Definition to_numbers) {
  Definition to_bool = to_numbers;
  std::erase(to_numbers.types["DstT"], Bool);
  to_bool.types["DstT"] = {Bool};
  std::erase_if(to_bool.types["SrcT"], is_complex);
  return {to_numbers, to_bool};
}

}  // namespace

std::vector<Definition> without_misses(Definition definition) {
  const std::string& op = definition.op;
  if (contains(kAllTypes, op)) return {};
  if (op == "Cast") return split_cast(std::move(definition));
  if (op == "MaxPool" || op == "MaxPoolGrad") definition.texts["padding"] = {"SAME", "VALID"};
  for (auto& [attribute, types] : definition.types) {
    bool is_of_elements = attribute == "T" || attribute == "dtype" || attribute == "type";
    if (!is_of_elements && op != "Range") continue;
    std::erase_if(types, [&](DataType type) { return misses(op, type); });
    if (types.empty()) return {};
  }
  return {std::move(definition)};
}

}  // namespace kermes::tensorflow
