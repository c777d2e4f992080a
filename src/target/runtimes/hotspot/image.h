#pragma once

#include <memory>

#include "binary/binary.h"
#include "target/runtimes/runtime.h"

namespace unspool::target::hotspot {

// Null unless the binary holds the HotSpot virtual machine.
std::shared_ptr<const RuntimeImage> find_image(binary::Binary& binary);

}  // namespace unspool::target::hotspot
