#pragma once

// Seeds faults into a file whose .eh_frame is right. Nothing here follows control flow or uses the checker's decoder:
// a fault counts because the new rows contradict the old ones, at an instruction that another disassembler finds.

#include <cstdint>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "audit/check/checked.h"
#include "audit/check/listed_code.h"
#include "audit/tables/machine.h"
#include "binary/binary.h"
#include "binary/flow/function_table.h"

namespace unspool::test {

enum class Mutation {
  cfa_offset,
  cfa_register,
  slot,
  saved_register,
  dropped_cfa_change,
  dropped_save,
  dropped_restore_state,
  dropped_signing,
  late_row,
  early_row,
};

class Mutator {
 public:
  Mutator(const std::string& path, size_t most_functions);

  // Writes a copy with one mutation in each function of a random sample that allows it, and returns the starts of
  // those whose rows are now certainly wrong.
  std::set<uint64_t> write_copy(Mutation mutation, const TempFolder& folder, const std::string& name);

 private:
  struct CfaInstruction {
    uint64_t offset = 0;  // in the file
    uint64_t size = 0;
    uint64_t location = 0;  // in the code, after it has run
  };

  struct Function {
    flow::FunctionTable::Function range;
    std::vector<ListedInstruction> code;
    std::vector<CfaInstruction> program;
    uint64_t code_alignment = 1;
  };

  std::vector<CfaInstruction> split_program(const Fde& fde) const;

  // False if the mutation does not apply to that instruction.
  bool mutate(Mutation mutation, const Function& function, size_t index, std::string& bytes);
  bool move_row(const Function& function, size_t index, int direction, std::string& bytes) const;
  bool is_certainly_wrong(const Function& function, const flow::FunctionTable& mutated) const;

  std::string original_;
  FileRange eh_frame_;
  std::unique_ptr<binary::Binary> binary_;
  audit::Machine machine_;
  std::unique_ptr<flow::FunctionTable> table_;
  std::vector<Function> functions_;
  std::mt19937 random_{1};
};

}  // namespace unspool::test
