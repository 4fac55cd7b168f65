#include "tensorflow/registry.h"

#include <algorithm>

#include "tensorflow/buckets.h"
#include "tensorflow/c_api.h"
#include "tensorflow/checks.h"

namespace kermes::tensorflow {
namespace {

// No device has these types.
constexpr char kPrototype[] = "KERMES_PROTOTYPE", kClusters[] = "KERMES_CLUSTER";

// The C API gives its callbacks no argument of ours. So one kernel is registered through it, and
// every Factory has that one's factory do its work.
KernelFactory* prototype = nullptr;

class Factory : public KernelFactory {
 public:
  Factory(MakeKernel make, bool is_lowering) : make_(std::move(make)), is_lowering_(is_lowering) {}

  OpKernel* create(TF_OpKernelConstruction* construction) override {
    creating_ = this;
    return prototype->create(construction);
  }

  static void register_prototype() {
    TF_KernelBuilder* builder =
        c_api().TF_NewKernelBuilder("NoOp", kPrototype, start, compute, destroy);
    Definition definition{.op = "NoOp", .device_type = kPrototype};
    Status status;
    c_api().TF_RegisterKernelBuilderWithKernelDef(definition.serialize().c_str(), "Kermes", builder,
                                                  status);
    check(status);
  }

 private:
  struct Instance {
    bool is_lowering;
    Kernel kernel;
  };

  static void* start(TF_OpKernelConstruction* construction) noexcept {
    try {
      return new Instance{creating_->is_lowering_, creating_->make_(Node(construction))};
    } catch (...) {
      Status status;
      set_to_current_error(status);
      c_api().TF_OpKernelConstruction_Failure(construction, status);
      return nullptr;
    }
  }

  static void compute(void* instance, TF_OpKernelContext* context) noexcept {
    try {
      const auto& [is_lowering, kernel] = *static_cast<Instance*>(instance);
      kernel(Call(context, is_lowering));
    } catch (...) {
      Status status;
      set_to_current_error(status);
      c_api().TF_OpKernelContext_Failure(context, status);
    }
  }

  static void destroy(void* instance) noexcept { delete static_cast<Instance*>(instance); }

  static inline thread_local const Factory* creating_ = nullptr;
  MakeKernel make_;
  bool is_lowering_;
};

}  // namespace

std::vector<internals::Registration> start_registering() {
  Factory::register_prototype();
  std::vector<internals::Registration> all = internals::registered_kernels();
  auto is_prototype = [](const auto& kernel) { return kernel.definition.ends_with(kPrototype); };
  prototype = std::ranges::find_if(all, is_prototype)->factory;
  return all;
}

void register_kernel(const Definition& definition, MakeKernel make) {
  auto wrapped = [make = std::move(make)](const Node& node) {
    return bucketed(node, checked(node, make(node)));
  };
  internals::register_kernel(definition.serialize(), new Factory(wrapped, false));
}

void register_lowering(Definition definition, MakeKernel make) {
  definition.device_type = internals::kCompiler;
  definition.host_arguments.clear();
  internals::register_kernel(definition.serialize(), new Factory(std::move(make), true));
}

void register_pure_kernel(const Definition& definition, const MakeKernel& make) {
  register_kernel(definition, make);
  Definition labelled = definition;
  labelled.label = "kermes";
  register_lowering(labelled, make);
  allow_in_clusters(std::move(labelled));
}

void allow_in_clusters(Definition definition) {
  definition.device_type = kClusters;
  internals::register_kernel(definition.serialize(), prototype);
}

MakeKernel borrowed(KernelFactory* factory) {
  return [factory](const Node& node) {
    std::shared_ptr<OpKernel> kernel(factory->create(node.construction()));
    return [kernel](const Call& call) { kernel->compute(call.context()); };
  };
}

}  // namespace kermes::tensorflow
