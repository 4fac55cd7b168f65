// Programs in the format that TensorFlow sends.

#include "import/hlo_writer.h"
#include "pjrt/program_test.h"

namespace kermes::pjrt {
namespace {

using namespace hlo_writer;

// x[:x[1]]
std::string prefix_program() {
  std::string second = encode(17, encode(1, 1) + encode(2, 2) + encode(3, 1));
  return module({parameter(0, shape(kS32, {4})),
                 {"slice", shape(kS32, {1}), {0}, second},
                 {"reshape", shape(kS32), {1}},
                 {"set-dimension-size", shape(kS32, {4}, {1}), {0, 2}, encode(14, 0)}});
}

TEST_F(ProgramTest, GivesAResultItsRunTimeSize) {
  std::string code = prefix_program();
  PJRT_Program program{
      .code = code.data(), .code_size = code.size(), .format = "hlo", .format_size = 3};
  auto compiled = call(api().PJRT_Client_Compile, {.client = client, .program = &program});
  PJRT_LoadedExecutable* loaded = keep(api().PJRT_LoadedExecutable_Destroy, compiled.executable);
  EXPECT_EQ(call(api().PJRT_Executable_NumOutputs, {.executable = describe(loaded)}).num_outputs,
            1);

  PJRT_Buffer* result = run(loaded, upload());
  auto dimensions = call(api().PJRT_Buffer_Dimensions, {.buffer = result});
  EXPECT_EQ(Integers(dimensions.dims, dimensions.dims + dimensions.num_dims), Integers{2});
  EXPECT_EQ(download(result), (Ints{1, 2, 0, 0}));
}

}  // namespace
}  // namespace kermes::pjrt
