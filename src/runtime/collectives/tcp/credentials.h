// How the processes of a job know each other. A proof is a hash of the random keys that they have
// put in the key-value store and of the option job_secret, so a stranger can make one only if it
// has both. Neither crosses the connection.
#pragma once

#include <string>
#include <string_view>

#include "runtime/collectives/tcp/address.h"

namespace kermes::runtime::tcp {

inline constexpr size_t kProofBytes = 32;

std::string random_key();

// That whoever published `address` has the secret.
std::string proof_of_address(std::string_view secret, const Address& address);
// That `from` is at one end of a connection to `to`. It is good for no other pair or direction.
std::string proof_of_identity(std::string_view secret, const Address& from, const Address& to);

// Takes as long wherever they differ.
bool is_same_proof(std::string_view given, std::string_view expected);

}  // namespace kermes::runtime::tcp
