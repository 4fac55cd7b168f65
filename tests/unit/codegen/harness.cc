#include "codegen/harness.h"

#include <cstring>

#include "codegen/amdgpu/compile.h"
#include "sim_isa/card.h"
#include "support/arithmetic.h"
#include "support/text.h"

namespace kermes::codegen {

namespace {

void run_on_host(const kernel::Kernel& kernel, const kernel::Cpu& cpu,
                 const std::vector<void*>& arguments) {
  host::Object object = host::compile(kernel, cpu);
  host::Function function(object.file, kernel.name);
  struct alignas(host::kScratchAlignment) Line {};
  std::vector<Line> scratch(ceil_div(object.scratch_bytes, sizeof(Line)));
  for (int64_t group = 0; group < kernel.groups; ++group) {
    function.entry(arguments.data(), group, scratch.data());
  }
}

void run_on_card(const kernel::Kernel& kernel, const kernel::Gpu& gpu,
                 const std::vector<void*>& arguments) {
  sim::isa::Card card(gpu.name);
  card.load(amdgpu::compile(kernel, gpu));
  auto bytes = [&](size_t i) {
    return kernel.arrays[i].size * byte_size(kernel.arrays[i].element);
  };
  std::vector<const void*> copies;
  for (size_t i = 0; i < arguments.size(); ++i) {
    auto* start = static_cast<const char*>(arguments[i]);
    copies.push_back(card.upload(std::vector(start, start + bytes(i))).data());
  }
  sim::isa::Grid grid(kernel.groups * kernel.threads, kernel.threads);
  if (auto result = card.runs(kernel.name, grid, copies); !result) {
    throw std::runtime_error(result.message());
  }
  for (size_t i = 0; i < arguments.size(); ++i) memcpy(arguments[i], copies[i], bytes(i));
}

}  // namespace

std::string Setting::name() const {
  return cat(is_gpu() ? gpu.name : cpu.name, " with ", lanes, " lanes and ", threads, " threads");
}

Setting on_host(const kernel::Cpu& cpu, int lanes) { return {.cpu = cpu, .lanes = lanes}; }

Setting on_card(const char* name, int lanes, int threads) {
  return {.gpu = kernel::find_gpu(name), .lanes = lanes, .threads = threads};
}

void run(const kernel::Kernel& kernel, const Setting& setting,
         const std::vector<void*>& arguments) {
  if (setting.is_gpu()) return run_on_card(kernel, setting.gpu, arguments);
  run_on_host(kernel, setting.cpu, arguments);
}

std::string assembly(const kernel::Kernel& kernel, const kernel::Cpu& cpu) {
  std::string text;
  host::compile(kernel, cpu, [&](Stage stage, std::string_view contents) {
    if (stage == Stage::Assembly) text = contents;
  });
  return text;
}

int count(const std::string& text, const std::string& part) {
  int found = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++found;
  return found;
}

std::vector<Opcode> ops_on(ElementType type) {
  std::vector<Opcode> ops;
  for (int number = 0; number <= static_cast<int>(Opcode::Case); ++number) {
    auto op = static_cast<Opcode>(number);
    bool is_apart = op == Opcode::Select || op == Opcode::Convert || op == Opcode::Bitcast;
    bool is_expanded = op == Opcode::Real || op == Opcode::Imag || op == Opcode::Complex;
    if (is_elementwise(op) && accepts(op, type) && !is_apart && !is_expanded) ops.push_back(op);
  }
  return ops;
}

kernel::Kernel map_kernel(ElementType type, int64_t size, int lanes, const Compute& compute,
                          int threads) {
  Builder b("map", ElementType::I64);
  ArrayRef x = b.argument("x", type, size);
  ArrayRef y = b.argument("y", type, size);
  Index item = b.group_id(size / lanes / threads) * threads;
  if (threads > 1) item = item + b.thread_id(threads);
  Index at = item * lanes + b.lanes(lanes);
  for (Value result : compute(b, b.load(x, at), b.load(y, at))) {
    b.store(b.argument("out", result->type.element, size), at, result);
  }
  return b.finish();
}

std::vector<Scalars> map(const Setting& setting, const Scalars& x, const Scalars& y,
                         const Compute& compute) {
  int64_t size = round_up(std::ssize(x), setting.lanes * setting.threads);
  kernel::Kernel kernel = map_kernel(x[0].type, size, setting.lanes, compute, setting.threads);
  std::vector<std::vector<char>> buffers;
  std::vector<void*> arguments;
  for (const kernel::Array& array : kernel.arrays) {
    arguments.push_back(buffers.emplace_back(size * byte_size(array.element)).data());
  }
  for (size_t i = 0, bytes = byte_size(x[0].type); i < x.size(); ++i) {
    memcpy(&buffers[0][i * bytes], &x[i].bits, bytes);
    memcpy(&buffers[1][i * bytes], &y[i].bits, bytes);
  }
  run(kernel, setting, arguments);
  std::vector<Scalars> results;
  for (size_t array = 2; array < buffers.size(); ++array) {
    ElementType type = kernel.arrays[array].element;
    Scalars& result = results.emplace_back(x.size(), Scalar{type});
    for (size_t i = 0, bytes = byte_size(type); i < x.size(); ++i) {
      memcpy(&result[i].bits, &buffers[array][i * bytes], bytes);
    }
  }
  return results;
}

Values every_op(Builder& b, Value x, Value y) {
  Values results;
  for (Opcode op : ops_on(x->type.element)) {
    results.push_back(b.math(op, arity(op) == 1 ? Values{x} : Values{x, y}));
  }
  results.push_back(b.math(Opcode::Select, {b.math(Opcode::Less, {x, y}), x, y}));
  for (ElementType to : kAllTypes) results.push_back(b.convert(x, to));
  return results;
}

}  // namespace kermes::codegen
