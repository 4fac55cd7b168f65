// The groups of tests, each of which has a file.
#pragma once

#include "commands/selftest/selftest.h"

namespace kermes::commands::selftest {

std::vector<Test> transfer_tests(const Setup& setup);
std::vector<Test> matrix_instruction_tests(const Setup& setup);
std::vector<Test> kernel_tests(const Setup& setup);
std::vector<Test> replay_tests(const Setup& setup);

}  // namespace kermes::commands::selftest
