#pragma once

#include <memory>

#include "binary/binary.h"
#include "target/runtimes/runtime.h"

namespace unspool::target::v8 {

// Null unless it exports V8's version, or its constants for debuggers. The result points into the binary.
std::shared_ptr<const RuntimeImage> find_image(binary::Binary& binary);

}  // namespace unspool::target::v8
