#include "partition/partition.h"
