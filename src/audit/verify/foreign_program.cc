#include "audit/verify/foreign_program.h"

#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <string_view>

#include "binary/binary.h"
#include "support/failure.h"
#include "support/text.h"
#include "unwind/arch/emulation.h"
#include "unwind/elf/program_kind.h"

namespace unspool::verify {
namespace {

std::string search_path(const std::string& name) {
  Path storage;
  return unspool::search_path(name.c_str(), storage);
}

bool exists(const std::string& path) { return path.find('/') != std::string::npos && access(path.c_str(), F_OK) == 0; }

// Empty for a static program.
std::string loader_of(const std::string& path) {
  const std::unique_ptr<binary::Binary> binary = binary::Binary::open(path);
  const Region name = binary->image().find_segment(PT_INTERP);
  const std::string_view text(reinterpret_cast<const char*>(name.data), name.size);
  return std::string(text.substr(0, text.find('\0')));
}

template <class Arch>
std::string find_sysroot(const std::string& path, std::string given) {
  if (const char* prefix = std::getenv("QEMU_LD_PREFIX"); given.empty() && prefix != nullptr) given = prefix;
  const std::string loader = loader_of(path);
  if (given.empty() && (loader.empty() || exists(loader))) return "/";
  std::string sysroot = given.empty() ? fmt::format("/usr/{}-linux-gnu", Emulation<Arch>::qemu_name) : given;
  if (!loader.empty() && !exists(sysroot + loader)) {
    throw Failure("{} needs {}, which is not in {}; install libc6-{}-cross, or name its libc's folder with --sysroot",
                  path, printable(loader), sysroot, Emulation<Arch>::debian_name);
  }
  return sysroot;
}

}  // namespace

std::optional<ForeignProgram> find_foreign_program(const std::string& name, const std::string& sysroot) {
  const std::string path = search_path(name);
  const uint16_t machine = exists(path) ? machine_of_file(path) : 0;
  std::optional<ForeignProgram> program;
  if (machine == HostArch::elf_machine) return program;
  visit_architecture(machine, [&]<class Arch>(Arch) {
    if constexpr (Emulated<Arch>) {
      const std::string emulator = search_path(fmt::format("qemu-{}", Emulation<Arch>::qemu_name));
      if (!exists(emulator)) {
        throw Failure("{} is for {}, and needs {} to run here; install qemu-user", name, Arch::name, emulator);
      }
      program = {machine, path, emulator, find_sysroot<Arch>(path, sysroot)};
    }
  });
  return program;
}

uint16_t machine_of_file(const std::string& path) {
  const Descriptor file = open_regular_file(path);
  Elf64_Ehdr header = {};
  const bool is_elf = file && read(file.get(), &header, sizeof header) == sizeof header &&
                      std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
  return is_elf && header.e_ident[EI_CLASS] == ELFCLASS64 ? header.e_machine : 0;
}

}  // namespace unspool::verify
