// Each of the card's matrix instructions by itself, with the layout that Kermes takes it to have.

#include "commands/selftest/direct.h"
#include "commands/selftest/groups.h"
#include "kernel/builder.h"
#include "kernel/matrix.h"

namespace kermes::commands::selftest {
namespace {

using kernel::MatrixInstruction;

// The left operand, the right one and the sums.
std::vector<ir::Type> operand_types(const MatrixInstruction& x) {
  return {{x.operand, {x.rows, x.depth}},
          {x.operand, {x.columns, x.depth}},
          {x.sum, {x.rows, x.columns}}};
}

kernel::Kernel one_instruction(const MatrixInstruction& x, int wave_size) {
  kernel::Builder b("matrix", ir::ElementType::I32);
  std::vector<ir::Type> types = operand_types(x);
  types.push_back(types.back());
  std::vector<kernel::ArrayRef> arrays;
  for (const ir::Type& type : types) {
    arrays.push_back(b.argument(cat("array", arrays.size()), type.element, type.size()));
  }
  ir::Index lane = b.thread_id(wave_size);
  auto offset = [&](int array, const kernel::Layout& layout, int element) {
    auto [row, column] = layout.place(lane, element);
    return row * types[array].dims[1] + column;
  };
  auto fragment = [&](int array, const kernel::Layout& layout) {
    kernel::Values elements;
    for (int i = 0; i < layout.elements(); ++i) {
      elements.push_back(b.load(arrays[array], offset(array, layout, i)));
    }
    return b.join(elements);
  };
  kernel::Value sums =
      b.multiply(x, fragment(0, x.left), fragment(1, x.right), fragment(2, x.sums));
  for (int i = 0; i < x.sums.elements(); ++i) {
    b.store(arrays[3], offset(3, x.sums, i), b.extract(sums, i));
  }
  return b.finish();
}

// All the numbers are whole.
Arrays multiply_on_host(const Arrays& in) {
  Array sums = in[2];
  int64_t columns = sums.type.dims[1], depth = in[0].type.dims[1];
  for (int64_t i = 0; i < sums.type.size(); ++i) {
    double sum = sums.number(i);
    for (int64_t k = 0; k < depth; ++k) {
      sum += in[0].number(i / columns * depth + k) * in[1].number(i % columns * depth + k);
    }
    sums.set(i, ir::Scalar::of_integer(sums.type.element, static_cast<int64_t>(sum)));
  }
  return {sums};
}

}  // namespace

std::vector<Test> matrix_instruction_tests(const Setup& setup) {
  const kernel::Gpu* gpu = setup.device->backend().target().gpu();
  std::vector<Test> tests;
  if (!gpu) return tests;
  for (const MatrixInstruction& x : matrix_instructions(*gpu)) {
    auto prepare = [device = setup.device, x, wave_size = gpu->wave_size] {
      auto multiply = [device,
                       code = load(*device, one_instruction(x, wave_size))](const Arrays& in) {
        return run_directly(
            device, in, {in[2].type},
            [&](runtime::Backend& backend, auto addresses) { backend.launch(*code, addresses); });
      };
      return trial_of(
          {.inputs = operand_types(x), .on_device = multiply, .on_host = multiply_on_host});
    };
    tests.push_back({"matrix instructions", cat(x.name, " of ", x.operand), prepare});
  }
  return tests;
}

}  // namespace kermes::commands::selftest
