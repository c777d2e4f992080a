#pragma once

#include <memory>

#include "binary/binary.h"
#include "target/runtimes/runtime.h"

namespace unspool::target::python {

// Null unless the binary holds CPython.
std::shared_ptr<const RuntimeImage> find_image(binary::Binary& binary);

}  // namespace unspool::target::python
