#include "schedule/resident.h"

#include <algorithm>

#include "ir/builder.h"
#include "ir/resident.h"
#include "schedule/analysis.h"
#include "schedule/pauses.h"
#include "support/arithmetic.h"
#include "support/error.h"

namespace kermes::schedule {

using plan::Buffer;
using plan::BufferId;

namespace {

// As size_of counts. Far more than a call costs to make, or a function to set up.
constexpr int64_t kSubroutineSize = 400;

// Roughly the instructions in the fusions of some steps.
int64_t size_of(const plan::Plan& plan, std::span<const plan::Step> steps) {
  constexpr int64_t kLoopNest = 8;
  int64_t size = 0;
  for (const plan::Step& step : steps) {
    size += kLoopNest;
    if (const auto* launch = std::get_if<plan::Launch>(&step.action))
      size += cost_of(plan.fusions[launch->fusion]);
    if (const auto* loop = std::get_if<plan::While>(&step.action))
      size += size_of(plan, loop->condition) + size_of(plan, loop->body);
    if (const auto* choice = std::get_if<plan::Case>(&step.action)) {
      for (const plan::Steps& branch : choice->branches) size += size_of(plan, branch);
    }
  }
  return size;
}

plan::Fusion copy_of(const ir::Type& type) {
  ir::Builder b;
  return {.body = b.finish({b.parameter(type)}), .reused = {std::nullopt}};
}

int64_t largest_value(const ir::Region& region, int64_t limit) {
  int64_t largest = 1;
  for (const auto& op : region.ops) {
    for (const ir::Type& type : op->types) {
      if (type.size() <= limit) largest = std::max(largest, type.size());
    }
    for (const ir::RegionPtr& inner : op->regions)
      largest = std::max(largest, largest_value(*inner, limit));
  }
  return largest;
}

}  // namespace

ResidentWriter::ResidentWriter(kernel::Builder& b, const plan::Fusion& fusion,
                               const Arguments& arguments, std::function<void()> synchronise)
    : b_(b), resident_(anchor_of(fusion)), synchronise_(std::move(synchronise)) {
  const std::vector<Buffer>& buffers = resident_.plan.buffers;
  arrays_.resize(buffers.size());
  for (size_t i = 0, next = fusion.body->parameters.size(); BufferId id : resident_.plan.results) {
    if (!fusion.reused[i++]) arrays_[id] = arguments[next++];
  }
  for (const ir::Type& type : resident_.workspaces()) {
    workspaces_.push_back(b.argument(cat("work", workspaces_.size()), type.element, type.size()));
  }
  for (size_t next = 0; BufferId id : resident_.spilled) arrays_[id] = workspaces_[next++];
  const ir::Op& op = anchor_of(fusion);
  size_t without_operands =
      op.regions[0]->parameters.size() - op.operands.size();  // A grid's results.
  for (BufferId id = 0; id < std::ssize(buffers); ++id) {
    if (buffers[id].kind == Buffer::Kind::Argument && arrays_[id].id < 0) {
      size_t parameter = buffers[id].parameter;
      arrays_[id] =
          arguments[parameter < targets_of(op) ? parameter : parameter - without_operands];
    }
    if (resident_.owners[id] != id) arrays_[id] = arrays_[resident_.owners[id]];
    if (arrays_[id].id < 0)
      arrays_[id] = b.shared(cat("buffer", id), buffers[id].element, type_of(id).size());
  }
}

ir::Type ResidentWriter::type_of(BufferId id) const {
  return resident_.plan.buffers[id].flat_type();
}

void ResidentWriter::write(const Index& group, WriteFusion write_fusion) {
  write_fusion_ = std::move(write_fusion);
  int64_t count = resident_.count, share = ceil_div(count, resident_.groups);
  if (share == 1) return write_item(group, group);
  b_.loop(share, [&](const Index& turn) {
    Index item = group * share + turn;
    b_.when(b_.less(item, count),
            [&] { write_item(group, b_.index_of(b_.value_of(item), 0, count - 1)); });
  });
}

void ResidentWriter::write_item(const Index& group, const Index& item) {
  for (BufferId id = 0; id < std::ssize(arrays_); ++id) {
    const kernel::Array& array = b_.array(arrays_[id]);
    int64_t size = type_of(id).size();
    if (array.space != kernel::Space::Argument || size == 0) continue;
    bool is_spilled = std::ranges::count(resident_.spilled, resident_.owners[id]) > 0;
    arrays_[id].base = (is_spilled ? group : item / (resident_.count * size / array.size)) * size;
  }
  if (resident_.can_pause()) return write_with_pauses();
  write_constants();
  write(resident_.plan.steps);
}

void ResidentWriter::write_with_pauses() {
  auto copy_locals = [&](bool is_saving) {
    for (size_t next = resident_.spilled.size(); const auto& area : resident_.save_areas) {
      for (auto [id, offset] : area.offsets) {
        Arguments ends{{workspaces_[next].id, offset}, arrays_[id]};
        write_fusion_(copy_of(type_of(id)), {ends[is_saving], ends[!is_saving]});
      }
      ++next;
    }
  };
  const kernel::ArrayRef &point = workspaces_.end()[-2], &has_paused = workspaces_.back();
  Pauses pauses(b_, resident_.plan, b_.load(point, 0),
                {.write = [&](std::span<const plan::Step> steps) { write(steps); },
                 .read = [&](BufferId id) { return read_scalar(arrays_[id]); }});
  // At the first launch too, so that a pause never reads memory that nothing has written.
  copy_locals(false);
  write_constants();
  pauses.write(resident_.plan.steps);
  b_.store(point, 0, pauses.point());
  b_.store(has_paused, 0, pauses.has_paused());
  b_.when(pauses.has_paused(), [&] { copy_locals(true); });
}

void ResidentWriter::write(std::span<const plan::Step> steps) {
  if (synchronise_ || size_of(resident_.plan, steps) <= 2 * kSubroutineSize)
    return write_in_line(steps);
  for (auto first = steps.begin(), last = first; first != steps.end(); first = last) {
    for (int64_t size = 0; size < kSubroutineSize && last != steps.end(); ++last)
      size += size_of(resident_.plan, {last, 1});
    b_.subroutine([&] { write_in_line({first, last}); });
  }
}

void ResidentWriter::synchronise() const {
  if (synchronise_) synchronise_();
}

void ResidentWriter::write_in_line(std::span<const plan::Step> steps) {
  for (const plan::Step& step : steps)
    std::visit([&](const auto& action) { write(action); }, step.action);
}

void ResidentWriter::write_and_synchronise(const plan::Fusion& fusion,
                                           const std::vector<BufferId>& buffers) {
  Arguments arguments;
  for (BufferId id : buffers) arguments.push_back(arrays_[id]);
  write_fusion_(fusion, arguments);
  synchronise();
}

void ResidentWriter::write(const plan::Launch& launch) {
  write_and_synchronise(resident_.plan.fusions[launch.fusion], launch.arguments);
}

void ResidentWriter::write(const plan::Copy& copy) {
  write_and_synchronise(copy_of(type_of(copy.to)), {copy.from, copy.to});
}

void ResidentWriter::write(const plan::HostTransfer&) {
  internal_error("a transfer in a kernel that cannot pause");
}

void ResidentWriter::write(const plan::Exchange&) {
  internal_error("a kernel cannot wait for other devices");
}

void ResidentWriter::write_constants() {
  for (BufferId id = 0; id < std::ssize(arrays_); ++id) {
    const Buffer& buffer = resident_.plan.buffers[id];
    if (buffer.kind != Buffer::Kind::Constant || buffer.bytes == 0) continue;
    ir::Builder b;
    ir::Value value = b.literal(type_of(id), buffer.data);
    KERMES_CHECK(value.is(ir::Opcode::Constant));
    write_fusion_({.body = b.finish({value}), .reused = {std::nullopt}}, {arrays_[id]});
  }
  synchronise();
}

// All threads have read it before any goes on to overwrite it.
kernel::Value ResidentWriter::read_scalar(const kernel::ArrayRef& array) {
  kernel::Value value = b_.load(array, 0);
  synchronise();
  return value;
}

void ResidentWriter::write(const plan::While& loop) {
  if (loop.trip_count) {
    b_.loop(*loop.trip_count, [&](const Index&) { write(loop.body); });
    return;
  }
  b_.repeat([&] {
    write(loop.condition);
    kernel::Value again = read_scalar(arrays_[loop.predicate]);
    b_.when(again, [&] { write(loop.body); });
    return again;
  });
}

void ResidentWriter::write(const plan::Case& choice) {
  write_branch(choice, read_scalar(arrays_[choice.index]), 0);
}

void ResidentWriter::write_branch(const plan::Case& choice, kernel::Value index, size_t first) {
  if (first + 1 == choice.branches.size()) return write(choice.branches[first]);
  kernel::Value number = b_.constant(ir::Scalar::of_integer(ir::ElementType::I32, first));
  b_.when(
      b_.math(ir::Opcode::Equal, {index, number}), [&] { write(choice.branches[first]); },
      [&] { write_branch(choice, index, first + 1); });
}

// A single Resident touches only a little of anything larger.
int64_t largest_value(const ir::Op& resident) {
  return largest_value(*resident.regions[0],
                       ir::is_batched(resident) ? INT64_MAX : ir::kResidentElements);
}

}  // namespace kermes::schedule
