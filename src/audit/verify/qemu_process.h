#pragma once

// A program under qemu-user, held at its first instruction. Its addresses are those of the emulator's own process, so
// its memory and mappings are read from there, which is much faster than through the stub.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "audit/verify/foreign_program.h"
#include "audit/verify/gdb_connection.h"
#include "target/child.h"
#include "target/procfs.h"

namespace unspool::verify {

// Destroying it kills the emulator.
class QemuProcess {
 public:
  // Throws Failure if it does not start.
  QemuProcess(const ForeignProgram& program, const std::vector<std::string>& command);
  ~QemuProcess();

  pid_t pid() const { return child_->pid(); }
  GdbConnection& stub() { return stub_; }

  // Those of the program's own architecture. The emulator never executes them, so all are taken to be executable.
  std::vector<target::MappingInfo> mapped_binaries();

  // Hangs up and waits for the exit status. Nothing if the user asks to quit first.
  std::optional<int> finish();

 private:
  uint16_t machine_;
  std::optional<target::Child> child_;
  GdbConnection stub_;
  std::map<std::pair<std::string, uint64_t>, uint16_t> machines_;  // by path and inode
};

}  // namespace unspool::verify
