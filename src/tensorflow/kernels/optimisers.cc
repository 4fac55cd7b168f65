#include "tensorflow/kernels/optimisers.h"

#include <bit>
#include <map>

#include "support/error.h"
#include "tensorflow/buckets.h"
#include "tensorflow/kernels/update_rules.h"
#include "tensorflow/registry.h"

namespace kermes::tensorflow {
namespace {

// Distinct rows of the variables, and the rows of the gradient that are for them.
struct Round {
  Dims rows, positions;
};

// One run of an update. Each variable is locked alone, since two inputs may be the same one.
class Update {
 public:
  Update(const Call& call, const Node& node, const UpdateRule& rule)
      : call_(call),
        node_(node),
        rule_(rule),
        is_sparse_(node.op().starts_with("ResourceSparse")),
        gradient_(call.type(rule.gradient_input)),
        type_(Variable(call, 0, gradient_.element).type()) {}

  void run() {
    Dims wanted = type_.dims;
    if (is_sparse_) {
      Dims indices = call_.type(rule_.gradient_input + 1).dims;
      if (wanted.empty() || indices.size() != 1) {
        invalid_argument("var must be at least 1 dimensional, and indices one-dimensional");
      }
      wanted[0] = indices[0];
    }
    if (gradient_.dims != wanted) {
      invalid_argument("grad has the shape ", gradient_.dims, ", and must have ", wanted);
    }
    if (gradient_.size() == 0) return;
    if (!is_sparse_) return apply(nullptr);
    for (const Round& round : rounds()) apply(&round);
  }

 private:
  // The CPU updates a row once for each time that it is named. Repeating the first of a round
  // changes nothing, and lets a few programs serve every length.
  std::vector<Round> rounds() const {
    std::vector<Round> all;
    std::map<int64_t, size_t> uses;
    for (int64_t i = 0; int64_t row : call_.integers(rule_.gradient_input + 1)) {
      if (row < 0 || row >= type_.dims[0]) {
        invalid_argument("Index ", row, " at offset ", i, " in indices is out of range");
      }
      size_t round = uses[row]++;
      if (round == all.size()) all.emplace_back();
      all[round].rows.push_back(row);
      all[round].positions.push_back(i++);
    }
    for (auto& [rows, positions] : all) {
      rows.resize(std::bit_ceil(rows.size()), rows[0]);
      positions.resize(rows.size(), positions[0]);
    }
    return all;
  }

  Value read(Program& p, int input, const Round* round) const {
    Variable variable(call_, input, type_.element);
    if (variable.type().dims != type_.dims) {
      invalid_argument("var and ", rule_.variables[input],
                       " do not have the same shape: ", type_.dims, " and ", variable.type().dims);
    }
    if (!round) {
      return p.input(type_,
                     client->concatenate({{{variable.buffer(), 0, type_.bytes()}}}, type_.dims));
    }
    Program q(call_);
    Value rows = q.gather(q.input(variable), 0, q.upload(round->rows));
    return p.input(rows.type, q.run(rows));
  }

  Value read_gradient(Program& p, const Round* round) const {
    if (!round) return p.input(rule_.gradient_input);
    Type padded = gradient_;
    padded.dims[0] = static_cast<int64_t>(std::bit_ceil<uint64_t>(padded.dims[0]));
    Value all = p.input(padded, repeat_rows(call_, rule_.gradient_input, padded.dims[0]));
    return p.gather(all, 0, p.upload(round->positions));
  }

  void write(int input, Buffer values, const Type& type, const Round* round) const {
    Variable variable(call_, input, type_.element);
    if (variable.type().dims != type_.dims) return;  // It was assigned meanwhile.
    if (!round) return variable.assign(std::move(values));
    Program p(call_);
    p.finish(variable, p.scatter(p.input(variable), 0, p.upload(round->rows),
                                 p.input(type, std::move(values)), ""));
  }

  void apply(const Round* round) const {
    Program p(call_);
    auto widen = [&](const Value& x) {
      return Term{&p, p.convert(x, round ? type_.element : arithmetic_type(type_.element))};
    };
    Step step{.node = node_, .gradient = widen(read_gradient(p, round))};
    for (int i = 0; i < call_.input_count(); ++i) {
      if (i < std::ssize(rule_.variables)) {
        step.variables.push_back(widen(read(p, i, round)));
      } else if (i < rule_.gradient_input || i > rule_.gradient_input + is_sparse_) {
        if (!call_.type(i).dims.empty()) invalid_argument("input ", i, " is not a scalar");
        step.settings.push_back(widen(p.broadcast(p.input(i), step.gradient.value.type.dims)));
      }
    }
    rule_.apply(step);
    std::vector<Value> results;
    for (const Term& term : step.variables) results.push_back(p.convert(term.value, type_.element));
    for (int i = 0; Buffer& values : p.run(results))
      write(i++, std::move(values), results[0].type, round);
  }

  static inline std::mutex mutex_;  // Or updates that share variables would lose each other's work.
  std::lock_guard<std::mutex> lock_{mutex_};
  const Call& call_;
  const Node& node_;
  const UpdateRule& rule_;
  bool is_sparse_;
  Type gradient_, type_;
};

}  // namespace

void register_optimiser_kernels() {
  for (const UpdateRule& rule : update_rules()) {
    auto make = [rule](const Node& node) {
      return [rule, node](const Call& call) { Update(call, node, rule).run(); };
    };
    Definition definition{.types = {{"T", float_types()}}, .host_arguments = rule.variables};
    definition.op = cat("ResourceApply", rule.name);
    if (rule.is_dense) register_kernel(definition, make);
    definition.op = cat("ResourceSparseApply", rule.name);
    definition.host_arguments.emplace_back("indices");
    if (rule.is_sparse) register_kernel(definition, make);
  }
}

}  // namespace kermes::tensorflow
