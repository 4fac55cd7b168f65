#include "tensorflow/variable.h"

#include "support/error.h"
#include "tensorflow/internals.h"

namespace kermes::tensorflow {

Variable::Variable(const Call& call, int input)
    : call_(call),
      tensor_(internals::lock_variable(call.context(), input)),
      type_(type_of(tensor_.get())) {}

Variable::Variable(const Call& call, int input, DataType element) : Variable(call, input) {
  if (type_.element != element) {
    invalid_argument("the variable is a ", type_, ", and the op is for ", info(element).stablehlo);
  }
}

PJRT_Buffer* Variable::buffer() const { return internals::buffer_of(tensor_.get()); }

bool Variable::is_shared() const { return internals::is_shared(tensor_.get()); }

void Variable::assign(Buffer buffer) { call_.replace(tensor_.get(), type_, std::move(buffer)); }

}  // namespace kermes::tensorflow
