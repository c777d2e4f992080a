#include "target/kernel_identity.h"

#include <elf.h>
#include <sys/utsname.h>

#include "support/bytes.h"
#include "support/file.h"
#include "support/text.h"
#include "unwind/bytes/cursor.h"

namespace unspool::target {

KernelIdentity running_kernel() {
  KernelIdentity kernel;
  if (utsname names = {}; uname(&names) == 0) kernel.release = names.release;
  const std::string notes = read_file("/sys/kernel/notes").value_or("");
  for (Cursor cursor(region_of(notes)); !cursor.at_end();) {
    const auto note = cursor.read<Elf64_Nhdr>();
    const Region owner = cursor.take(note.n_namesz);
    cursor.skip(-note.n_namesz % 4);
    const Region id = cursor.take(note.n_descsz);
    cursor.skip(-note.n_descsz % 4);
    if (note.n_type == NT_GNU_BUILD_ID && owner.matches(owner.address, "GNU"))
      kernel.build_id = to_hex({id.data, id.size});
  }
  return kernel;
}

}  // namespace unspool::target
