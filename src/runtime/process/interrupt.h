// Ctrl-C, for a host program that asks to have it cancel long runs.
#pragma once

namespace kermes::runtime {

// From now on SIGINT also reaches every stream, before it goes on to the handler that it has now.
// Does nothing if it has none. A handler that is set later takes the signal away again; if that is
// the first one once more, another call takes it back.
void watch_for_interrupts();

// How many have come while they were watched for.
int interrupt_count();

}  // namespace kermes::runtime
