#include "schedule/pauses.h"

#include <algorithm>

#include "ir/resident.h"
#include "plan/resident.h"

namespace kermes::schedule {

using enum ir::Opcode;
using kernel::Value;

namespace {

int64_t count_pauses(std::span<const plan::Step> steps) {
  return std::ssize(plan::find_pauses(steps));
}

// The most that they take, in the steps of ir/resident.h, and no more than a launch has.
int64_t length_of(const plan::Plan& plan, std::span<const plan::Step> steps) {
  constexpr int64_t kBarrier = 16;  // With the wait for memory that goes with it.
  int64_t length = 0;
  for (const auto& [action] : steps) {
    length += kBarrier;
    if (const auto* launch = std::get_if<plan::Launch>(&action)) {
      for (const auto& op : plan.fusions[launch->fusion].body->ops)
        length += ir::steps_of(elements_touched(*op));
    } else if (const auto* copy = std::get_if<plan::Copy>(&action)) {
      length += ir::steps_of(plan.buffers[copy->to].flat_type().size());
    } else if (const auto* loop = std::get_if<plan::While>(&action)) {
      length += loop->trip_count.value_or(1) * length_of(plan, loop->body);
    } else if (const auto* choice = std::get_if<plan::Case>(&action)) {
      int64_t longest = 0;
      for (const plan::Steps& branch : choice->branches)
        longest = std::max(longest, length_of(plan, branch));
      length += longest;
    }
  }
  return std::min(length, ir::kStepsPerLaunch);
}

}  // namespace

Pauses::Pauses(kernel::Builder& b, const plan::Plan& plan, Value point, Writer writer)
    : b_(b),
      plan_(plan),
      writer_(std::move(writer)),
      state_(b.variable(point)),
      steps_left_(b.variable(number(ir::kStepsPerLaunch))) {}

Value Pauses::number(int64_t value) {
  return b_.constant(ir::Scalar::of_integer(ir::ElementType::I32, value));
}

Value Pauses::is_running() { return b_.math(Equal, {b_.get(state_), number(0)}); }
Value Pauses::has_paused() { return b_.math(Less, {b_.get(state_), number(0)}); }
Value Pauses::point() { return b_.math(Neg, {b_.get(state_)}); }

// Whether it is running, or on its way to an earlier point.
Value Pauses::is_below(int64_t point) {
  return b_.both(b_.math(Not, {has_paused()}), b_.math(Less, {b_.get(state_), number(point)}));
}

void Pauses::write(std::span<const plan::Step> steps) {
  auto pauses_in = [](const plan::Step& step) { return count_pauses({&step, 1}); };
  while (!steps.empty()) {
    std::span plain(steps.begin(), std::ranges::find_if(steps, pauses_in));
    if (!plain.empty()) {
      b_.when(is_running(), [&] {
        writer_.write(plain);
        b_.set(steps_left_, b_.math(Sub, {b_.get(steps_left_), number(length_of(plan_, plain))}));
      });
    } else {
      const auto& action = steps.front().action;
      b_.when(is_below(next_point_ + pauses_in(steps.front())), [&] {
        if (const auto* loop = std::get_if<plan::While>(&action)) return write_loop(*loop);
        if (const auto* choice = std::get_if<plan::Case>(&action)) return write_choice(*choice);
        // The runtime does the transfer between the two launches that come here.
        b_.set(state_, b_.math(Select, {is_running(), number(-next_point_++), number(0)}));
      });
    }
    steps = steps.subspan(std::max<size_t>(plain.size(), 1));
  }
}

void Pauses::write_loop(const plan::While& loop) {
  KERMES_CHECK(!loop.trip_count);
  int64_t own = next_point_++;
  b_.repeat([&] {
    Value is_due = b_.both(is_running(), b_.math(LessEqual, {b_.get(steps_left_), number(0)}));
    Value is_back = b_.math(Equal, {b_.get(state_), number(own)});
    Value other = b_.math(Select, {is_back, number(0), b_.get(state_)});
    b_.set(state_, b_.math(Select, {is_due, number(-own), other}));
    write(loop.condition);
    Value enters = b_.variable(b_.math(Not, {has_paused()}));
    b_.when(is_running(), [&] { b_.set(enters, writer_.read(loop.predicate)); });
    b_.when(b_.get(enters), [&] { write(loop.body); });
    return b_.both(b_.get(enters), is_running());
  });
}

void Pauses::write_choice(const plan::Case& choice) {
  int64_t last = std::ssize(choice.branches) - 1;
  Value chosen = b_.variable(number(-1));
  b_.when(is_running(), [&] {
    Value index = writer_.read(choice.index);
    Value is_inside =
        b_.both(b_.math(LessEqual, {number(0), index}), b_.math(Less, {index, number(last)}));
    b_.set(chosen, b_.math(Select, {is_inside, index, number(last)}));
  });
  for (int64_t i = 0; const plan::Steps& branch : choice.branches) {
    Value holds_point =
        b_.both(b_.math(Not, {is_running()}), is_below(next_point_ + count_pauses(branch)));
    Value is_chosen = b_.math(Equal, {b_.get(chosen), number(i++)});
    b_.when(b_.math(Or, {is_chosen, holds_point}), [&] { write(branch); });
  }
}

}  // namespace kermes::schedule
