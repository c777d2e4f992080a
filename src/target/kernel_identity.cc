#include "target/kernel_identity.h"

#include <sys/utsname.h>

#include "support/bytes.h"
#include "support/file.h"
#include "support/text.h"
#include "unwind/elf/image.h"

namespace unspool::target {

KernelIdentity running_kernel() {
  KernelIdentity kernel;
  if (utsname names = {}; uname(&names) == 0) kernel.release = names.release;
  const std::string notes = read_file("/sys/kernel/notes").value_or("");
  const Region id = find_build_id(region_of(notes), 4);
  kernel.build_id = to_hex({id.data, id.size});
  return kernel;
}

}  // namespace unspool::target
