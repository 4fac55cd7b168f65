#include "tensorflow/variable.h"

#include "tensorflow/c_api.h"
#include "tensorflow/internals.h"

namespace kermes::tensorflow {
namespace {

using Tensor = std::unique_ptr<TF_Tensor, void (*)(TF_Tensor*)>;

}  // namespace

Variable::Variable(const Call& call, int input)
    : call_(call),
      tensor_(internals::lock_variable(call.context(), input)),
      type_(type_of(Tensor(internals::share(tensor_), c_api().TF_DeleteTensor).get())) {}

Variable::Variable(const Call& call, int input, DataType element) : Variable(call, input) {
  if (type_.element != element) {
    invalid_argument("the variable is a ", type_, ", and the op is for ", info(element).stablehlo);
  }
}

PJRT_Buffer* Variable::buffer() const { return internals::buffer_of(tensor_); }

void Variable::assign(Buffer buffer) {
  Status status;
  Tensor fresh(c_api().TF_AllocateTemp(call_.context(), type_.element, type_.dims.data(),
                                       type_.dims.size(), nullptr, status),
               c_api().TF_DeleteTensor);
  check(status);
  internals::assign(tensor_, fresh.get(), buffer.release());
}

}  // namespace kermes::tensorflow
