#include "schedule/gpu/block/layout.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "schedule/gpu/grid.h"

namespace kermes::schedule::gpu::block {

Steps steps_of(const ir::Dims& dims, const ir::Dims& chosen) {
  Steps steps;
  for (int64_t dim : std::views::reverse(chosen)) {
    int64_t stride = ir::product({dims.begin() + dim + 1, dims.end()});
    for (int64_t n = 1; n < dims[dim]; n *= 2) steps.push_back(n * stride);
  }
  return steps;
}

Steps steps_of(const ir::Dims& dims) { return steps_of(dims, ir::sequence(0, std::ssize(dims))); }

Steps without(Steps steps, const Steps& unwanted) {
  std::erase_if(steps, [&](int64_t step) { return ir::contains(unwanted, step); });
  return steps;
}

Steps first_of(Steps steps, size_t count) {
  steps.resize(std::min(steps.size(), count));
  return steps;
}

int64_t offset_of(const Steps& steps, int64_t number) {
  int64_t offset = 0;
  for (size_t bit = 0; bit < steps.size(); ++bit) offset += (number >> bit & 1) * steps[bit];
  return offset;
}

int64_t Renaming::operator()(int64_t step) const {
  return ir::contains(from, step) ? to[ir::position(from, step)] : 0;
}

Steps Renaming::operator()(Steps steps) const {
  for (int64_t& step : steps) step = (*this)(step);
  return steps;
}

Layout Layout::coalesced(const Steps& order, int threads, int element_bytes, const Steps& own) {
  size_t thread_bits = std::countr_zero<unsigned>(threads);
  size_t room = std::max(order.size(), thread_bits) - thread_bits;
  size_t vector_bits = std::countr_zero<unsigned>(kVectorBytes / element_bytes);
  Steps vector = first_of(order, vector_bits);
  Steps elements = first_of(ir::joined(vector, without(first_of(own, vector_bits), vector)), room);
  Steps dealt = first_of(without(order, elements), thread_bits);
  elements = ir::joined(elements, without(order, ir::joined(elements, dealt)));
  dealt.resize(thread_bits);
  return {dealt, elements};
}

ir::Index Layout::origin(const ir::Index& thread) const {
  ir::Index sum;
  // Steps that double are taken together, which keeps the expression short.
  for (size_t first = 0, end = 1; first < threads.size(); first = end++) {
    while (end < threads.size() && threads[end] == 2 * threads[end - 1]) ++end;
    sum = sum + thread / (1 << first) % (1 << (end - first)) * threads[first];
  }
  return sum;
}

Layout Layout::renamed(const Renaming& renaming) const {
  return {renaming(threads), without(renaming(elements), {0})};
}

}  // namespace kermes::schedule::gpu::block
