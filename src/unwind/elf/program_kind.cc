#include "unwind/elf/program_kind.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "unwind/arch/architectures.h"

namespace unspool {
namespace {

bool is_executable_file(const char* path, struct stat& status) {
  return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

bool gains_privilege(const char* path, const struct stat& status) {
  const bool changes_user = (status.st_mode & S_ISUID) != 0 && status.st_uid != getuid();
  const bool changes_group = (status.st_mode & S_ISGID) != 0 && status.st_gid != getgid();
  const bool changes_ids = (changes_user || changes_group) && prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1;
  if (!changes_ids && (getuid() == 0 || getxattr(path, "security.capability", nullptr, 0) <= 0)) return false;
  struct statvfs mount = {};
  return statvfs(path, &mount) != 0 || (mount.f_flag & ST_NOSUID) == 0;
}

template <class Value>
bool read_at(int file, uint64_t offset, Value& value) {
  return pread(file, &value, sizeof value, static_cast<off_t>(offset)) > 0;
}

bool names_glibc_loader(const char* path) { return std::strstr(path, "ld-linux") != nullptr; }

ProgramKind kind_of_elf(int file, const char* path) {
  Elf64_Ehdr header = {};
  if (!read_at(file, 0, header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return ProgramKind::ordinary;
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != HostArch::elf_machine) {
    return ProgramKind::other_machine;
  }
  Elf64_Phdr segment = {};
  for (unsigned i = 0; i < header.e_phnum && read_at(file, header.e_phoff + i * sizeof segment, segment); ++i) {
    if (segment.p_type != PT_INTERP) continue;
    std::array<char, 256> loader = {};
    read_at(file, segment.p_offset, loader);
    loader.back() = '\0';
    return names_glibc_loader(loader.data()) ? ProgramKind::ordinary : ProgramKind::other_libc;
  }
  if (std::strstr(path, "ld-musl") != nullptr) return ProgramKind::other_libc;
  return names_glibc_loader(path) ? ProgramKind::ordinary : ProgramKind::static_program;
}

bool read_interpreter(int file, std::array<char, 256>& interpreter) {
  std::array<char, 256> line = {};
  if (!read_at(file, 0, line) || line[0] != '#' || line[1] != '!') return false;
  line.back() = '\0';
  const char* start = line.data() + 2 + std::strspn(line.data() + 2, " \t");
  *std::copy_n(start, std::strcspn(start, " \t\n"), interpreter.data()) = '\0';
  return true;
}

}  // namespace

const char* search_path(const char* name, Path& storage) {
  if (std::strchr(name, '/') != nullptr) return name;
  const char* folders = std::getenv("PATH");
  const size_t name_size = std::strlen(name) + 1;
  for (const char* folder = folders != nullptr ? folders : "/bin:/usr/bin";; ++folder) {
    const size_t size = std::strcspn(folder, ":");
    if (size + 1 + name_size <= storage.size()) {
      char* out = std::copy_n(folder, size, storage.data());
      if (size != 0) *out++ = '/';
      std::copy_n(name, name_size, out);
      if (struct stat status = {}; is_executable_file(storage.data(), status)) return storage.data();
    }
    folder += size;
    if (*folder == '\0') return name;
  }
}

Program inspect_program(const char* path) {
  constexpr int max_nested_scripts = 5;
  Program program;
  struct stat status = {};
  for (int depth = 0; depth <= max_nested_scripts && is_executable_file(path, status); ++depth) {
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const bool is_script = read_interpreter(file, program.interpreter);
    if (!is_script) program.kind = gains_privilege(path, status) ? ProgramKind::privileged : kind_of_elf(file, path);
    if (file >= 0) close(file);
    if (!is_script) break;
    path = program.interpreter.data();
  }
  return program;
}

}  // namespace unspool
