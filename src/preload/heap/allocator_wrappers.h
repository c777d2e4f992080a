#pragma once

namespace unspool::preload {

// Call it at the start, once `allocators_code` is known.
void find_allocator_functions();

}  // namespace unspool::preload
