// Batch normalisation: statistics for each feature, over all the other dimensions.
#include "import/rules/rules.h"
#include "ir/term.h"

namespace kermes::import {
namespace {

using ir::Term;
using ir::Values;

// Narrow floats are computed in f32, and rounded once.
class Batch {
 public:
  explicit Batch(Site& site)
      : site_(site),
        type_(site.operand(0).type()),
        feature_(site.dimension("feature_index", type_.rank())),
        other_dims_(ir::complement({feature_}, type_.rank())) {
    site.require(ir::is_float(type_.element), "it takes floats");
  }

  Term operand(int i) const {
    Term x(site_.b, site_.operand(i));
    site_.require(x.element() == type_.element, "the element types must agree");
    return ir::byte_size(x.element()) < 4 ? x.convert(ir::ElementType::F32) : x;
  }

  Term device_config(Term features) const {
    site_.require(features.dims() == ir::Dims{type_.dims[feature_]},
                  "each feature needs one value");
    return {site_.b, site_.b.broadcast(features, type_.dims, {feature_})};
  }

  Term sum(Term x) const { return {site_.b, site_.b.reduce(x, ir::Opcode::Add, other_dims_)}; }
  Term mean(Term x) const {
    return sum(x) / double(ir::product(ir::pick(type_.dims, other_dims_)));
  }

  Term deviation(Term variance) const {
    return device_config(sqrt(variance + site_.attribute<double>("epsilon")));
  }
  Term normalized(Term mean, Term variance) const {
    return (operand(0) - device_config(mean)) / deviation(variance);
  }
  Term output(Term mean, Term variance) const {
    return normalized(mean, variance) * device_config(operand(1)) + device_config(operand(2));
  }

  Values results(Values values) const {
    for (ir::Value& value : values) value = site_.b.convert(value, type_.element);
    return values;
  }

 private:
  Site& site_;
  const ir::Type& type_;
  int64_t feature_;
  ir::Dims other_dims_;
};

Values inference(Site& site) {
  Batch batch(site);
  return batch.results({batch.output(batch.operand(3), batch.operand(4))});
}

Values training(Site& site) {
  Batch batch(site);
  Term x = batch.operand(0), mean = batch.mean(x), centred = x - batch.device_config(mean);
  Term variance = batch.mean(centred * centred);
  return batch.results({batch.output(mean, variance), mean, variance});
}

// The gradient, less its parts along the two directions that normalising removes.
Values grad(Site& site) {
  Batch batch(site);
  Term variance = batch.operand(3), gradient = batch.operand(4);
  Term normal = batch.normalized(batch.operand(2), variance), along = gradient * normal;
  Term rest = gradient - batch.device_config(batch.mean(gradient)) -
              normal * batch.device_config(batch.mean(along));
  return batch.results({rest * batch.device_config(batch.operand(1)) / batch.deviation(variance),
                        batch.sum(along), batch.sum(gradient)});
}

constexpr NamedRule kRules[] = {
    {"batch_norm_grad", grad},
    {"batch_norm_inference", inference},
    {"batch_norm_training", training},
};

}  // namespace

Rules batch_norm_rules() { return kRules; }

}  // namespace kermes::import
