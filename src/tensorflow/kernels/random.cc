#include "tensorflow/kernels/random.h"

#include <array>
#include <atomic>
#include <random>

#include "support/arithmetic.h"
#include "support/error.h"
#include "tensorflow/program.h"
#include "tensorflow/registry.h"

namespace kermes::tensorflow {
namespace {

using enum DataType;

using State = std::array<uint64_t, 3>;  // Philox's key, and the two halves of its counter.

constexpr uint64_t kBlocksPerNumber = 256;  // What TensorFlow sets aside.

// Where a node's numbers come from: gives the state from which to draw so many.
using Source = std::function<Value(Program&, int64_t count)>;

Value upload(Program& p, const State& state) {
  return p.upload({Uint64, {std::ssize(state)}}, state.data());
}

Source stateful(const Node& node) {
  uint64_t key = node.integer("seed"), top = node.integer("seed2");
  if (key == 0 && top == 0) {
    std::random_device entropy;
    std::uniform_int_distribution<uint64_t> any;
    key = any(entropy);
    top = any(entropy);
  }
  return [=, counter = std::make_shared<std::atomic<uint64_t>>()](Program& p, int64_t count) {
    return upload(p, {key, counter->fetch_add(count * kBlocksPerNumber), top});
  };
}

void require_philox(int64_t algorithm) {
  constexpr int64_t kPhilox = 1, kAutomatic = 3;
  if (algorithm != kPhilox && algorithm != kAutomatic) {
    invalid_argument("Unsupported algorithm id: ", algorithm, ". Others need jit_compile");
  }
}

Value stateless(Program& p, int64_t) {
  require_philox(p.call().scalar(3));
  Value key = p.input(1), counter = p.input(2);
  if (key.type.dims != Dims{1} || counter.type.dims.size() != 1 || counter.type.size() < 2) {
    invalid_argument("Philox needs a key of 1 word and a counter of 2, and got the shapes ",
                     key.type.dims, " and ", counter.type.dims);
  }
  return p.concatenate({key, p.slice(counter, {0}, {2})}, 0);
}

// One block of Philox, under a fixed key, turns the seed into a key and the top of a counter.
void scramble_seed(const Call& call) {
  constexpr uint64_t kKey = 0x02461e29'3ec8f720;
  Program p(call);
  Value seed = p.input(0);
  if (seed.type.dims != Dims{2}) invalid_argument("seed must have shape [2], not ", seed.type.dims);
  Type word{Uint64, {1}};
  Value state =
      p.concatenate({p.constant(word, cat(kKey)), p.convert(p.convert(seed, Int64), Uint64)}, 0);
  Value mixed = p.philox(state, {Uint64, {2}});
  p.finish({p.slice(mixed, {0}, {1}), p.concatenate({p.zeros(word), p.slice(mixed, {1}, {2})}, 0)});
}

int mantissa_bits(DataType type) {
  if (type == Double) return 52;
  if (type == Float) return 23;
  return type == Half ? 10 : 7;
}

// In [0, 1): random bits become the mantissa of a number in [1, 2).
Value fractions(Program& p, const Value& state, const Type& type) {
  int mantissa = mantissa_bits(type.element);
  DataType word = type.element == Double ? Uint64 : type.element == Float ? Uint32 : Uint16;
  Value bits = p.philox(state, {word == Uint64 ? Uint64 : Uint32, type.dims});
  if (word == Uint64) {  // TensorFlow takes the upper half first.
    bits = p.map("or", {p.map("shift_left", bits, "32"), p.map("shift_right_logical", bits, "32")});
  }
  bits = p.map("and", p.convert(bits, word), cat((uint64_t{1} << mantissa) - 1));
  Value one = p.constant(type, "1.0");
  bits = p.map("or", {bits, p.op("bitcast_convert", {one}, bits.type)});
  return p.map("subtract", {p.op("bitcast_convert", {bits}, type), one});
}

// Box and Muller's method, which turns each pair of fractions into a pair of numbers.
Value normal(Program& p, const Value& state, const Type& type) {
  int64_t pairs = ceil_div(type.size(), 2);
  Value u = fractions(p, state, {arithmetic_type(type.element), {pairs, 2}});
  Value first = p.map("maximum", p.slice(u, {0, 0}, {pairs, 1}), "1.0e-7");
  Value radius = p.map("sqrt", {p.map("multiply", p.map("log", {first}), "-2.0")});
  Value angle = p.map("multiply", p.slice(u, {0, 1}, {pairs, 2}), "6.283185307179586");
  Value x = p.map("multiply", {p.map("sine", {angle}), radius});
  Value y = p.map("multiply", {p.map("cosine", {angle}), radius});
  Value both = p.reshape(p.concatenate({x, y}, 1), {2 * pairs});
  return p.convert(p.reshape(p.slice(both, {0}, {type.size()}), type.dims), type.element);
}

// The bounds are the last two inputs.
Value integers(Program& p, const Value& state, const Type& type) {
  int64_t low = p.call().scalar(p.call().input_count() - 2);
  int64_t high = p.call().scalar(p.call().input_count() - 1);
  if (low >= high && type.size() != 0) {
    invalid_argument("Need minval < maxval, got ", low, " >= ", high);
  }
  Type words{type.element == Int32 ? Uint32 : Uint64, type.dims};
  auto everywhere = [&](uint64_t number) {
    return p.broadcast(p.convert(p.upload({Uint64, {}}, &number), words.element), type.dims);
  };
  Value offset = p.map("remainder", {p.philox(state, words), everywhere(uint64_t(high) - low)});
  return p.convert(p.map("add", {offset, everywhere(low)}), type.element);
}

Value whole_words(Program& p, const Value& state, const Type& type) {
  Value bits = p.philox(state, {info(type.element).bytes == 4 ? Uint32 : Uint64, type.dims});
  return p.convert(bits, type.element);
}

using Distribution = Value (*)(Program&, const Value& state, const Type&);

// `inputs` are those after the shape.
void register_draw(const std::string& op, Distribution draw, const std::string& type_attribute,
                   const std::vector<DataType>& types, std::vector<std::string> inputs = {}) {
  bool is_stateless = op.starts_with("Stateless");
  if (is_stateless) inputs.emplace_back("alg");
  inputs.emplace_back("shape");
  auto make = [=](const Node& node) -> Kernel {
    Source source = is_stateless ? Source(stateless) : stateful(node);
    return [=, element = node.type(type_attribute)](const Call& call) {
      Dims dims = call.type(0).dims;
      if (dims.size() != 1) invalid_argument("shape must be a vector, and has the shape ", dims);
      Type type{element, call.integers(0)};
      Program p(call);
      p.finish(draw(p, source(p, type.size()), type));
    };
  };
  Definition definition{.op = op, .types = {{type_attribute, types}}, .host_arguments = inputs};
  is_stateless ? register_pure_kernel(definition, make) : register_kernel(definition, make);
}

// These take a generator's variable, whose words are the counter and then the key.
void register_generator_draw(const std::string& op, Distribution draw,
                             const std::vector<DataType>& types,
                             std::vector<std::string> inputs = {}) {
  inputs.insert(inputs.end(), {"resource", "algorithm", "shape"});
  auto make = [=](const Node& node) -> Kernel {
    return [=, element = node.type("dtype")](const Call& call) {
      require_philox(call.scalar(1));
      Type type{element, call.integers(2)};
      Variable variable(call, 0, Int64);
      const Dims& dims = variable.type().dims;
      if (dims.size() != 1 || dims[0] < 3) {
        invalid_argument("Philox needs a state of at least 3 words, and got the shape ", dims);
      }
      std::vector<uint64_t> words(dims[0]);
      client->download(variable.buffer(), std::as_writable_bytes(std::span(words)));
      State state{words[2], words[0], words[1]};
      Program p(call);
      p.finish(draw(p, upload(p, state), type));
      words[0] += type.size() * kBlocksPerNumber;
      words[1] += words[0] < state[1];
      variable.assign(client->upload(call.ordinal(), variable.type(), words.data()));
    };
  };
  register_kernel({.op = op, .types = {{"dtype", types}}, .host_arguments = inputs}, make);
}

}  // namespace

void register_random_kernels() {
  std::vector floats = float_types();
  register_pure_kernel({.op = "StatelessRandomGetKeyCounter"},
                       [](const Node&) { return scramble_seed; });
  register_draw("RandomUniform", fractions, "dtype", floats);
  register_draw("RandomStandardNormal", normal, "dtype", floats);
  register_draw("RandomUniformInt", integers, "Tout", {Int32, Int64}, {"minval", "maxval"});
  register_draw("StatelessRandomUniformV2", fractions, "dtype", floats);
  register_draw("StatelessRandomNormalV2", normal, "dtype", floats);
  register_draw("StatelessRandomUniformIntV2", integers, "dtype", {Int32, Int64},
                {"minval", "maxval"});
  register_draw("StatelessRandomUniformFullIntV2", whole_words, "dtype",
                {Int32, Int64, Uint32, Uint64});
  register_generator_draw("StatefulUniform", fractions, floats);
  register_generator_draw("StatefulStandardNormalV2", normal, floats);
  register_generator_draw("StatefulUniformInt", integers, {Int32, Int64}, {"minval", "maxval"});
  register_generator_draw("StatefulUniformFullInt", whole_words, {Int32, Int64, Uint32, Uint64});
}

}  // namespace kermes::tensorflow
