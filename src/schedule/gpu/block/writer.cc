#include "schedule/gpu/block/writer.h"

#include <utility>

#include "schedule/gpu/block/sums.h"

namespace kermes::schedule::gpu::block {

using ir::Opcode;
using kernel::Value;

namespace {

constexpr int kHoistingRegisters = 112;  // With the carries. The rest are for a trip's own work.

// A result of a While or a Case: a written array, or else a block in variables.
struct Carry {
  ir::Value result;
  std::optional<int> array;
  Share variables;
};
using Carries = std::vector<Carry>;

class Writer {
 public:
  Writer(Workgroup& group, Arrays& arrays) : group_(group), b_(group.b), arrays_(arrays) {}

  void write(Scope& scope, const ir::Region& region) {
    for (const auto& op : region.ops) write(scope, *op);
  }

 private:
  void write(Scope& scope, const ir::Op& op) {
    switch (op.opcode) {
      case Opcode::Parameter:
        return;
      case Opcode::Dot:
        return scope.hold(op.result(), product(group_, scope, op));
      case Opcode::Reduce:
        return scope.hold(op.result(), reduction(group_, scope, op));
      case Opcode::Update:
      case Opcode::Scatter:
        return arrays_.write(scope, op);
      case Opcode::Barrier:
        for (ir::Value x : op.results())
          scope.hold_freely(x, scope.at(x.operand(x.index), scope.free_layout(x)));
        return;
      case Opcode::While:
        return loop(scope, op);
      case Opcode::Case:
        return branch(scope, op);
      default:
        if (kind(op.opcode) == ir::OpKind::Anchor || is_step(op.opcode)) throw Unfit();
        if (op.opcode == Opcode::Reshape) arrays_.alias(op.result(), op.operands[0]);
        return scope.define(op);
    }
  }

  Carry declare(const Scope& scope, ir::Value result, std::optional<int> array) {
    if (array) return {result, array};
    auto variable = [&](int64_t, const Steps& steps) {
      return b_.constant(ir::Scalar{result.element()}, 1 << steps.size());
    };
    Layout layout = scope.free_layout(result);
    require_room(group_, layout, result.element());
    return {result, std::nullopt,
            Share::of(b_, layout, variable).changed([&](Value x) { return b_.variable(x); })};
  }

  // All are computed before any is set.
  void assign(Scope& scope, const Carries& carries, const ir::Values& values) {
    std::vector<std::pair<Value, Value>> settings;
    for (size_t i = 0; const auto& [result, array, variables] : carries) {
      ir::Value value = values[i++];
      if (array) {
        arrays_.require_newest(value, *array);
        continue;
      }
      if (const auto& home = scope.facts(value).home)
        group_.found.layouts.try_emplace(result, *home);
      for (size_t j = 0; Value x : scope.at(value, variables.layout).vectors)
        settings.emplace_back(variables.vectors[j++], x);
    }
    for (auto [variable, x] : settings) b_.set(variable, x);
  }

  void take(Scope& scope, const Carries& carries, const ir::Values& values) {
    for (size_t i = 0; const auto& [result, array, variables] : carries) {
      ir::Value value = values[i++];
      if (array) {
        arrays_.renew(scope, value, *array);
      } else {
        arrays_.forget(value);
        scope.hold_freely(value, variables.changed([&](Value x) { return b_.get(x); }), result);
      }
    }
  }

  void forward(Scope& inner, ir::Value parameter, Scope& outer, ir::Value operand, bool in_loop) {
    inner.forward(parameter, outer, operand, in_loop);
    arrays_.alias(parameter, operand);
  }

  // Computes ahead of a loop what it would compute on each trip, as far as registers allow.
  void hoist_invariants(Scope& scope, const ir::Op& op) {
    for (size_t i = op.types.size(); i < op.operands.size(); ++i) {
      auto read = group_.known.invariants.find(op.regions[1]->parameters[i]);
      if (read == group_.known.invariants.end()) continue;
      for (const Layout& layout : read->second) {
        int needed = registers(layout, op.operands[i].element());
        if (group_.lasting_registers + needed > kHoistingRegisters) {
          group_.found.is_crowded = true;
          continue;
        }
        scope.at(op.operands[i], layout);
        group_.lasting_registers += needed;
      }
    }
  }

  void loop(Scope& scope, const ir::Op& op) {
    Carries carries;
    int before = group_.lasting_registers, carried = 0;
    for (ir::Value x : op.results()) {
      const Carry& carry =
          carries.emplace_back(declare(scope, x, arrays_.find(x.operand(x.index))));
      if (!carry.array) carried += registers(carry.variables.layout, x.element());
    }
    assign(scope, carries, op.operands);

    auto enter = [&](const ir::Region& region, const std::function<void(Scope&)>& finish) {
      Scope inner(group_, region);
      take(inner, carries, region.parameters);
      for (size_t i = carries.size(); i < op.operands.size(); ++i)
        forward(inner, region.parameters[i], scope, op.operands[i], true);
      write(inner, region);
      finish(inner);
    };
    const ir::Region &condition = *op.regions[0], &body = *op.regions[1];
    auto trip = [&] { enter(body, [&](Scope& inner) { assign(inner, carries, body.results); }); };
    group_.lasting_registers += carried;
    hoist_invariants(scope, op);
    ++arrays_.open_loops;
    if (std::optional<int64_t> count = op.get<ir::Trips>().count) {
      b_.loop(*count, [&](const Index&) { trip(); });
    } else {
      b_.repeat([&] {
        Value again = nullptr;
        enter(condition, [&](Scope& inner) {
          again = inner.scalar(condition.results[0]);
          // The body goes on from the arrays that the condition was given.
          for (size_t i = 0; i < carries.size(); ++i) {
            if (carries[i].array)
              arrays_.require_newest(condition.parameters[i], *carries[i].array);
          }
        });
        b_.when(again, trip);
        return again;
      });
    }
    --arrays_.open_loops;
    group_.lasting_registers = before;
    take(scope, carries, op.results());
  }

  void branch(Scope& scope, const ir::Op& op) {
    ir::Values operands(op.operands.begin() + 1, op.operands.end());
    Carries carries;
    for (ir::Value x : op.results())
      carries.push_back(declare(scope, x, arrays_.find(op.regions[0]->results[x.index], operands)));
    Value index = scope.scalar(op.operands[0]);
    const std::vector<int> versions = arrays_.versions;
    auto enter = [&](const ir::Region& region) {
      Scope inner(group_, region);
      for (size_t i = 0; i < operands.size(); ++i)
        forward(inner, region.parameters[i], scope, operands[i], false);
      write(inner, region);
      assign(inner, carries, region.results);
      // An array that it has written, it must also give back.
      for (const Carry& carry : carries) {
        if (carry.array) arrays_.versions[*carry.array] = versions[*carry.array];
      }
      if (arrays_.versions != versions) throw Unfit();
    };
    std::function<void(size_t)> from = [&](size_t first) {
      if (first + 1 == op.regions.size()) return enter(*op.regions[first]);
      Value number = b_.constant(ir::Scalar::of_integer(ir::ElementType::I32, first));
      b_.when(
          b_.math(Opcode::Equal, {index, number}), [&] { enter(*op.regions[first]); },
          [&] { from(first + 1); });
    };
    from(0);
    take(scope, carries, op.results());
  }

  Workgroup& group_;
  kernel::Builder& b_;
  Arrays& arrays_;
};

}  // namespace

void write_item(Workgroup& group, const ir::Region& body, const Arguments& arrays,
                const Index& item) {
  kernel::Builder& b = group.b;
  int results = std::ssize(body.results);
  Arrays written(group, {arrays.begin(), arrays.begin() + results});
  Scope scope(group, body);
  for (int i = 0; i < results; ++i) written.renew(scope, body.parameters[i], i);
  for (size_t i = results; i < arrays.size(); ++i) {
    scope.supply(body.parameters[i], [&b, array = arrays[i]](const Index& offset, Value mask) {
      return b.load(array, offset, mask);
    });
  }
  scope.supply(body.parameters.back(), [&](const Index&, Value) {
    return b.convert(b.value_of(item), ir::ElementType::I32);
  });
  Writer(group, written).write(scope, body);
  for (int i = 0; i < results; ++i) written.require_newest(body.results[i], i);
}

}  // namespace kermes::schedule::gpu::block
