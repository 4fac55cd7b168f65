// Loops and branches. A region in the IR sees only its parameters, so these hand it what it uses
// from around it, the run-time sizes of all that, and a seed if the program has one.
#include <deque>

#include "import/bounded/sizes.h"
#include "import/rules/rules.h"
#include "import/seed.h"

namespace kermes::import {
namespace {

using bounded::Carrier;
using ir::Builder;
using ir::Term;
using ir::Value;
using ir::Values;

// What goes into each region of one op: the arguments and the seed, and then the captures.
class Passage {
 public:
  Passage(Site& site, Values arguments)
      : site_(site), own_(with_seed(site, std::move(arguments))), captured_(site.captures()) {}

  Carrier& carrier() { return carrier_; }  // Of the arguments and the seed.

  Values operands() const {
    return ir::joined(carrier_.flatten(site_.b, own_), captures_.flatten(site_.b, captured_));
  }

  // Builds region `i` in `inner`, and gives its results and the seed that it had.
  std::pair<Values, Value> enter(size_t i, Builder& inner) const {
    auto receive = [&](const Carrier& carrier, const Values& values) {
      return carrier.restore(inner,
                             inner.parameters(ir::types_of(carrier.flatten(site_.b, values))));
    };
    Values arguments = receive(carrier_, own_), inside = receive(captures_, captured_);
    Value seed = site_.seed() ? arguments.back() : Value{};
    if (seed) arguments.pop_back();
    return {site_.translate_region(i, inner, arguments, captured_, inside, seed), seed};
  }

 private:
  static Values with_seed(Site& site, Values arguments) {
    if (site.seed())
      arguments.push_back(next_seed(Term(site.b, site.seed()) + site.serial_number()));
    return arguments;
  }

  Site& site_;
  Values own_, captured_;
  Carrier carrier_{own_}, captures_{captured_};
};

// A size may first appear in the body. The loop must then carry it, and the body is read again.
ir::RegionPtr loop_body(Site& site, Passage& passage) {
  for (;;) {
    Builder inner;
    auto [results, seed] = passage.enter(1, inner);
    site.require(ir::types_of(results) == ir::types_of(site.operands),
                 "the body must return every operand");
    if (seed) results.push_back(next_seed({inner, seed}));
    if (passage.carrier().widen(results)) continue;
    return inner.finish(passage.carrier().flatten(inner, results));
  }
}

Values while_loop(Site& site) {
  Passage passage(site, site.operands);
  ir::RegionPtr body = loop_body(site, passage);
  Builder inner;
  ir::RegionPtr condition = inner.finish(passage.enter(0, inner).first);
  Values results =
      passage.carrier().restore(site.b, site.b.while_loop(passage.operands(), condition, body));
  results.resize(site.operands.size());
  return results;
}

Values branch(Site& site, Value index) {
  site.require(!site.op.regions.empty(), "a region is missing");
  Passage passage(site, {});
  std::deque<Builder> builders(site.op.regions.size());
  std::vector<Values> results;
  for (Builder& inner : builders) {
    site.require_results(results.emplace_back(passage.enter(results.size(), inner).first));
  }
  Carrier carrier(results[0]);
  for (const Values& values : results) carrier.widen(values);
  std::vector<ir::RegionPtr> branches;
  for (Builder& inner : builders) {
    branches.push_back(inner.finish(carrier.flatten(inner, results[branches.size()])));
  }
  return carrier.restore(site.b, site.b.case_of(index, passage.operands(), std::move(branches)));
}

Values case_of(Site& site) { return branch(site, site.operand(0)); }

// The branch for true comes first.
Values if_else(Site& site) {
  return branch(site, (~Term(site.b, site.operand(0))).convert(ir::ElementType::I32));
}

constexpr NamedRule kRules[] = {{"case", case_of}, {"if", if_else}, {"while", while_loop}};

}  // namespace

Rules region_rules() { return kRules; }

}  // namespace kermes::import
