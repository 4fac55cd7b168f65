// A buffer is suspect if it was computed from an op whose check has not been read yet. Nothing
// waits for a check until a suspect is downloaded or stored in a variable. Then its error is
// raised. So an error reaches those who use the op's result, and no other thread.
#pragma once

#include "tensorflow/client.h"

namespace kermes::tensorflow::suspects {

// The API, with its calls made to keep track of suspects.
PJRT_Api track(const PJRT_Api& api);

void inherit(PJRT_Buffer* made, PJRT_Buffer* source);

// Waits for the buffer's checks, and throws the error of the first that has failed.
void clear(PJRT_Buffer* buffer);

// While one lives, the programs that its thread runs pass suspicion on to their results. Any other
// program may write to a variable, and so clears its arguments first.
class Deferral {
 public:
  Deferral();
  Deferral(const Deferral&) = delete;
  ~Deferral();

  // Puts the results of the next programs under suspicion too. `fault` is as in fault.h.
  void add(Buffer fault);
  // Throws that fault, if no result has taken it over.
  void finish();

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace kermes::tensorflow::suspects
