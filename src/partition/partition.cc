// Walks the program once. A result stays cut as finely as its op made it, and is gathered only
// when a user needs that.
#include "partition/partition.h"

#include <algorithm>
#include <utility>

#include "ir/rewrite.h"
#include "partition/combine.h"
#include "partition/halo.h"
#include "partition/local_op.h"
#include "partition/propagate.h"
#include "partition/reshard.h"
#include "support/log.h"

namespace kermes::partition {

using namespace ir;

namespace {

// A gathered copy is used again only within this many ops. Otherwise the weights that were gathered
// for a forward pass would all stay whole until the backward pass.
constexpr int kGatheredLife = 64;

using Layouts = std::vector<Sharding>;
using Blocks = std::vector<Block>;

struct Context {
  const PreferredShardings& preferred;
  int64_t devices;
  const Dims& machines;
};

int64_t block_count(const Sharding& sharding) { return extent(axes_of({sharding.dims})); }

Sharding with_prefix(const Sharding& manual, const Sharding& rest) {
  Sharding all{manual.dims, joined(manual.unreduced, rest.unreduced)};
  for (size_t dim = 0; dim < all.dims.size(); ++dim) {
    all.dims[dim] = joined(all.dims[dim], rest.dims[dim]);
  }
  return all;
}

// The new region takes the blocks of the old one's parameters, and then the device's rank.
class RegionPartitioner {
 public:
  RegionPartitioner(const Context& context, const Region& region, const Layouts& parameters)
      : context_(context), region_(region), device_{b_, {}, context.devices, context.machines} {
    for (size_t i = 0; Value parameter : region.parameters) {
      const Sharding& sharding = parameters[i++];
      define(
          parameter,
          {b_.parameter({parameter.element(), local_dims(parameter.dims(), sharding)}), sharding});
    }
    device_.rank = b_.parameter({ElementType::I32});
    // Only a program's own parameters can be on its devices in another order.
    for (Value parameter : region.parameters) {
      Sharding ordered{current_sharding(parameter).dims, current_sharding(parameter).unreduced};
      define(parameter, {get(parameter, ordered), ordered});
    }
  }

  // Each process draws a seed of its own.
  void agree_on(Value parameter) {
    Value& own = forms_.at(parameter)[0].block.value;
    own = device_.along({{1, context_.devices}}).broadcast(own);
  }

  RegionPtr run(const Layouts& results) {
    std::vector<bool> needed = needed_by(region_, region_.results);
    for (const auto& op : region_.ops) {
      if (!needed[op->id] || op->opcode == Opcode::Parameter || is_made_on_demand(*op)) continue;
      now_ = op->id;
      b_.location = op->location;
      Blocks blocks = partition(*op);
      for (Value result : op->results()) {
        define(result, std::move(blocks[result.index]));
        end_detour(result);
      }
    }
    RegionPtr local = b_.finish(get(region_.results, results));
    needed = needed_by(*local, local->results);
    for (const auto& [whole, message] : gathers_) {
      if (needed[whole.op->id]) log(LogLevel::Info, message);
    }
    return local;
  }

 private:
  struct Form {
    Block block;
    int last_used = 0;
  };

  void define(Value value, Block block) { forms_[value] = {{std::move(block)}}; }

  // An op may have moved axes to other dimensions. This moves them back to where they are
  // preferred, or one awkward op would change how all the rest are cut. If no user needs that, the
  // move is dead code.
  void end_detour(Value value) {
    // These may be many times the size of what they view, and are never stored.
    if (value.is(Opcode::Windows) || value.is(Opcode::Reshape)) return;
    const Sharding& made = forms_.at(value)[0].block.sharding;
    const Sharding preference{context_.preferred[value].dims, made.unreduced};
    if (preference.dims == made.dims ||
        !std::ranges::is_permutation(axes_of({preference.dims}), axes_of({made.dims}))) {
      return;
    }
    get(value, preference);
    std::ranges::reverse(forms_.at(value));
  }

  Sharding current_sharding(Value value) const {
    return is_made_on_demand(*value.op) ? replicated(value.rank())
                                        : forms_.at(value)[0].block.sharding;
  }

  Layouts wished(const Values& values) const {
    Layouts shardings;
    for (Value value : values) shardings.push_back(context_.preferred[value]);
    return shardings;
  }

  Value get(Value value, const Sharding& sharding) {
    if (is_made_on_demand(*value.op)) return reshard(device_, make(*value.op, sharding), sharding);
    std::vector<Form>& forms = forms_.at(value);
    bool is_gathered = block_count(sharding) < block_count(forms[0].block.sharding);
    for (Form& form : forms) {
      if (!is_same_sharding(form.block.sharding, sharding)) continue;
      if (is_gathered && now_ - form.last_used > kGatheredLife) continue;
      form.last_used = now_;
      return form.block.value;
    }
    Value moved = reshard(device_, forms[0].block, sharding);
    if (is_gathered) {
      gathers_.emplace_back(
          moved, cat("gathering ", value.type(), " from ", block_count(forms[0].block.sharding),
                     " blocks into ", block_count(sharding), " for ", region_.ops[now_]->opcode,
                     b_.location ? " at " + *b_.location : ""));
    }
    forms.push_back({{moved, sharding}, now_});
    return moved;
  }

  Values get(const Values& values, const Layouts& shardings) {
    Values blocks;
    for (Value value : values) blocks.push_back(get(value, shardings[blocks.size()]));
    return blocks;
  }

  // As near to `wanted` as it can be had without moving anything.
  Block make(const Op& op, const Sharding& wanted) {
    Sharding sharding{wanted.dims};
    if (op.opcode == Opcode::Literal) sharding = replicated(op.type().rank());
    if (op.opcode == Opcode::Iota) {
      Axes& counted = sharding.dims[op.get<Along>().dim];
      counted.erase(std::ranges::find_if(counted, is_gap), counted.end());
    }
    if (op.opcode != Opcode::Broadcast)
      return {local_op(device_, op, {}, {{sharding}})[0], sharding};

    Value operand = op.operands[0];
    Sharding source{pick(sharding.dims, op.get<Broadcasting>().mapping)};
    for (int64_t dim = 0; dim < operand.rank(); ++dim) {
      if (operand.dims()[dim] == 1) source.dims[dim].clear();
    }
    source.unreduced = sharding.unreduced = wanted.unreduced;
    return {local_op(device_, op, {get(operand, source)}, {{source, sharding}})[0], sharding};
  }

  Blocks partition(const Op& op) {
    switch (op.opcode) {
      case Opcode::Rank:
        return {{device_.rank}};
      case Opcode::Shard: {
        const Sharding& sharding = context_.preferred[op.result()];
        return {{get(op.operands[0], sharding), sharding}};
      }
      case Opcode::Local: {
        const Sharding& inside = context_.preferred[op.result()];
        return {{get(op.operands[0], with_prefix(sharding_of(op), inside)), inside}};
      }
      case Opcode::Global: {
        Sharding inside = current_sharding(op.operands[0]);
        return {{get(op.operands[0], inside), with_prefix(sharding_of(op), inside)}};
      }
      case Opcode::Barrier:
        return barrier(op);
      case Opcode::While:
        return loop(op);
      case Opcode::Case:
        return branches(op);
      default:
        if (auto block = with_halo(device_, arrays_, op)) return {*block};
        return compute(op);
    }
  }

  static Blocks blocks_of(const Values& values, const Layouts& shardings) {
    Blocks blocks;
    for (Value value : values) blocks.push_back({value, shardings[blocks.size()]});
    return blocks;
  }

  Layouts layouts_of(const Values& values) const {
    Layouts shardings;
    for (Value value : values) shardings.push_back(current_sharding(value));
    return shardings;
  }

  Blocks compute(const Op& op) {
    Layouts preferred = wished(op.results());
    Choice choice = choose(op, joined(layouts_of(op.operands), preferred));
    Values results = local_op(device_, op, get(op.operands, choice.arrays), choice);
    Blocks blocks = blocks_of(results, {choice.arrays.end() - results.size(), choice.arrays.end()});
    for (size_t i = 0; i < blocks.size(); ++i) {
      add_up(blocks[i], op.types[i], preferred[i]);
      blocks[i].value = b_.convert(blocks[i].value, op.types[i].element);
    }
    return blocks;
  }

  // Terms are added up at once, and scattered if the sum is preferred to be cut along their axes.
  void add_up(Block& block, const Type& type, const Sharding& preference) {
    Sharding sum{block.sharding.dims, block.sharding.unreduced, sequence(0, type.rank())};
    std::erase_if(sum.unreduced, [&](Axis axis) { return !contains(preference.unreduced, axis); });
    if (sum.unreduced == block.sharding.unreduced) return;
    for (int64_t dim = 0; dim < type.rank(); ++dim) refine(sum, dim, preference.dims[dim]);
    block = {reshard(device_, block, sum), sum};
  }

  Blocks barrier(const Op& op) {
    Layouts shardings = wished(op.results());
    return blocks_of(b_.barrier(get(op.operands, shardings), op.get<Placement>()), shardings);
  }

  Blocks loop(const Op& op) {
    const Region &condition = *op.regions[0], &body = *op.regions[1];
    Layouts shardings = wished(body.parameters);
    Values results = b_.while_loop(
        joined(get(op.operands, shardings), {device_.rank}),
        RegionPartitioner(context_, condition, shardings).run({replicated(0)}),
        RegionPartitioner(context_, body, shardings).run(shardings), op.get<Trips>().count);
    return blocks_of(results, shardings);
  }

  Blocks branches(const Op& op) {
    Layouts parameters = wished(op.regions[0]->parameters), results = wished(op.results());
    std::vector<RegionPtr> regions;
    for (const RegionPtr& branch : op.regions) {
      regions.push_back(RegionPartitioner(context_, *branch, parameters).run(results));
    }
    Value index = get(op.operands[0], replicated(0));
    Values operands = get({op.operands.begin() + 1, op.operands.end()}, parameters);
    return blocks_of(b_.case_of(index, joined(operands, {device_.rank}), regions), results);
  }

  const Context& context_;
  const Region& region_;
  Builder b_;
  LocalDevice device_;
  std::unordered_map<Value, std::vector<Form>> forms_;  // The others are made from the first.
  Arrays arrays_{[this](Value value) { return current_sharding(value); },
                 [this](Value value, const Sharding& sharding) { return get(value, sharding); }};
  std::vector<std::pair<Value, std::string>> gathers_;  // Logged unless they turn out to be dead.
  int now_ = 0;
};

// Cuts the open dimensions as preferred, as far as that takes whole axes of the mesh.
void decide(Sharding& sharding, const Sharding& preference, const std::vector<Axes>& mesh) {
  for (int64_t dim : std::exchange(sharding.open, {})) {
    Axes& axes = sharding.dims[dim];
    auto comes_next = [&](const Axes& whole) {
      return starts_with(preference.dims[dim], joined(axes, whole));
    };
    while (std::ranges::any_of(mesh, comes_next)) {
      axes = joined(axes, *std::ranges::find_if(mesh, comes_next));
    }
  }
}

}  // namespace

Program partition(const Program& program, const Dims& machines) {
  const PreferredShardings preferred = propagate(program);
  Program local = program;
  for (size_t i = 0; Sharding& sharding : local.parameter_shardings) {
    decide(sharding, preferred[program.main->parameters[i++]], program.mesh);
  }
  for (size_t i = 0; Sharding& sharding : local.result_shardings) {
    decide(sharding, *preferred.of_results[i++], program.mesh);
  }
  const Context context{preferred, program.devices, machines};
  RegionPartitioner main(context, *program.main, local.parameter_shardings);
  if (program.seeded) main.agree_on(program.main->parameters.back());
  local.main = combine_exchanges(*main.run(local.result_shardings));
  return local;
}

}  // namespace kermes::partition
