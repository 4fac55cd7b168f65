#include "kernel/verifier.h"

#include <gtest/gtest.h>

#include "kernel/builder.h"

namespace kermes::kernel {
namespace {

using enum ir::ElementType;

class KernelVerifier : public testing::Test {
 protected:
  testing::AssertionResult refuses(std::string_view rule) {
    try {
      b.finish();
    } catch (const Error& error) {
      if (std::string_view(error.what()).find(rule) != std::string_view::npos)
        return testing::AssertionSuccess();
      return testing::AssertionFailure() << error.what();
    }
    return testing::AssertionFailure() << "it was accepted";
  }

  Builder b{"k", I32};
  ArrayRef x = b.argument("x", F32, 1000);
  Index thread = b.thread_id(64);
};

TEST_F(KernelVerifier, RefusesABarrierThatSomeThreadsMiss) {
  b.when(b.less(thread, 32), [&] { b.loop(2, [&](const Index&) { b.barrier(); }); });
  EXPECT_TRUE(refuses("never reach this barrier"));
}

TEST_F(KernelVerifier, RefusesABarrierInALoopThatThreadsLeaveAtDifferentTimes) {
  b.loop(thread + 1, [&](const Index&) { b.barrier(); });
  EXPECT_TRUE(refuses("never reach this barrier"));
}

TEST_F(KernelVerifier, TakesABarrierThatAWholeGroupMisses) {
  b.when(b.less(b.group_id(4), 2), [&] { b.barrier(); });
  EXPECT_NO_THROW(b.finish());
}

TEST_F(KernelVerifier, RefusesMixedTypes) {
  b.math(ir::Opcode::Add, {b.constant(I32, 1), b.load(x, thread)});
  EXPECT_TRUE(refuses("not defined for these types"));
}

TEST_F(KernelVerifier, RefusesALaneThatIsNotThere) {
  Value vector = b.load(x, b.lanes(4));
  b.shuffle(vector, vector, {0, 8});
  EXPECT_TRUE(refuses("a lane that is not there"));
}

TEST_F(KernelVerifier, RefusesAnAtomicOfAnotherTypeThanItsArray) {
  b.atomic_add(x, thread, b.constant(F64, 1));
  EXPECT_TRUE(refuses("the array holds another type"));
}

TEST_F(KernelVerifier, RefusesAValueFromABranchThatHasEnded) {
  b.when(b.less(thread, 32), [&] { b.store(x, thread, b.load(x, thread + 1)); });
  Kernel kernel = b.finish();
  Block& branch = kernel.body.back()->body;
  kernel.body.push_back(std::move(branch.back()));
  branch.pop_back();
  EXPECT_THROW(verify(kernel), Error);
}

}  // namespace
}  // namespace kermes::kernel
