// Adds kernels to TensorFlow's table.
#pragma once

#include "tensorflow/definition.h"
#include "tensorflow/internals.h"
#include "tensorflow/kernel.h"

namespace kermes::tensorflow {

// Comes before the rest, and gives the kernels that TensorFlow has so far.
std::vector<internals::Registration> start_registering();

// For an op that runs alone on the device. The kernel is given the op's check, passes faults on,
// and shares its programs between lengths.
void register_kernel(const Definition& definition, MakeKernel make);

// For an op within a program that XLA builds.
void register_lowering(Definition definition, MakeKernel make);

// Both of those, for a kernel that only finishes one Program, and reads no input but its host
// arguments. Only clusters use the lowering.
void register_pure_kernel(const Definition& definition, const MakeKernel& make);

// Lets the op into the clusters of kermes/_tensorflow/clusters.py, if its host arguments are
// constants.
void allow_in_clusters(Definition definition);

// Makes TensorFlow's own kernel, which must not be an asynchronous one.
MakeKernel borrowed(KernelFactory* factory);

}  // namespace kermes::tensorflow
