#include "target/runtimes/v8/functions.h"

#include <algorithm>
#include <utility>

#include "support/clock.h"
#include "target/runtimes/v8/positions.h"

namespace unspool::target::v8 {
namespace {

enum IdentityWord : uint8_t { data_word, scope_word, script_word, literal_word };

constexpr uint64_t shared_data = 8;
constexpr uint64_t interpreter_data_bytecode = 8;
constexpr uint64_t debug_info_script = 24;
constexpr uint64_t feedback_shared = 24;

}  // namespace

// What has lived long seldom dies, and its successor would have to take both addresses at once.
void Validity::set_checked(bool is_unchanged) {
  has_gone |= !is_unchanged;
  checked_ns = now_ns();
  const uint64_t age_ns = checked_ns - read_ns;
  trusted_ns = is_unchanged && age_ns > second / 2 ? checked_ns + std::min(age_ns / 2, 2 * second) : 0;
}

ManagedCall Function::call_at(int32_t position) const {
  return {name, script->file, script->line_of(start), script->line_of(position)};
}

bool Function::is_same_as(const Function& other) const {
  return script->id == other.script->id && start == other.start && name == other.name;
}

std::optional<Function::Identity> Functions::read_identity(uint64_t shared) {
  const Layout& layout = heap_.layout();
  if (!heap_.is(shared, layout.types.shared_info)) return std::nullopt;
  return Function::Identity{heap_.field(shared, shared_data), heap_.field(shared, layout.shared_scope),
                            heap_.field(shared, layout.shared_script),
                            heap_.field<uint32_t>(shared, layout.shared_literal_id)};
}

// A ScopeInfo has flags, two counts, and then parts that the flags may leave out: the names of its variables (a table
// in one word if they are many), their properties, a class's variable, the function's name and slot, and its inferred
// name. Its start and end in the script come first or last.
bool Functions::read_scope(uint64_t scope, Function& function) {
  constexpr uint32_t most_listed_names = 74;
  constexpr uint32_t module_scope = 5;  // where positions come first; its variables follow a count
  const Layout& layout = heap_.layout();
  if (!heap_.is(scope, layout.types.scope_info)) return false;
  const auto flags = heap_.field<uint32_t>(scope, layout.has_early_positions ? 8 : 12);
  const uint64_t variables = heap_.field(scope, 24) >> 32;
  uint64_t offset = 32;
  const auto take = [&](uint64_t words) { return heap_.field(scope, std::exchange(offset, offset + 8 * words)); };
  if (layout.has_early_positions) {
    function.start = small_integer(take(2));
    if ((flags & 15) == module_scope) offset += 8;
  }
  offset += 8 * ((variables > most_listed_names ? 1 : variables) + variables + (flags >> 10 & 1));
  if (const uint64_t name = (flags >> 12 & 3) != 0 ? take(2) : 0; name != 0) {
    std::optional<std::string> text = heap_.text(name);
    if (!text) return false;
    function.name = std::move(*text);
  }
  const uint64_t inferred = (flags >> 14 & 1) != 0 ? take(1) : 0;
  if (function.name.empty()) function.name = heap_.text(inferred).value_or("");
  if (function.name.empty()) function.name = "(anonymous)";
  if (!layout.has_early_positions) function.start = small_integer(take(2));
  return true;
}

uint64_t Functions::bytecode_in(uint64_t data) {
  const Layout& layout = heap_.layout();
  if (heap_.is(data, layout.types.code)) data = heap_.field(data, layout.code_data);
  if (heap_.is(data, layout.types.interpreter_data)) data = heap_.field(data, interpreter_data_bytecode);
  return heap_.is(data, layout.types.bytecode) ? data : 0;
}

std::shared_ptr<Function> Functions::read(uint64_t shared, const Function::Identity& identity) {
  Function function = {shared, identity, {now_ns()}};
  function.known_since_ns = function.validity.checked_ns;
  function.script = scripts_.at(identity[script_word]);
  if (!function.script) function.script = scripts_.at(heap_.field(identity[script_word], debug_info_script));
  if (!function.script || !read_scope(identity[scope_word], function)) return nullptr;
  function.bytecode = bytecode_in(identity[data_word]);
  function.positions = heap_.byte_array(heap_.field(function.bytecode, heap_.layout().bytecode_positions));
  heap_.count_kept(2 * sizeof function);
  return std::make_shared<Function>(std::move(function));
}

void Functions::remember_bytecode(const std::shared_ptr<Function>& function) {
  if (function->bytecode == 0) return;
  const std::shared_ptr<Function> last = std::exchange(by_bytecode_[function->bytecode], function);
  if (!last) return;
  Validity& validity = function->validity;
  validity.contested_ns = last->is_same_as(*function) ? last->validity.contested_ns : validity.checked_ns;
}

const std::shared_ptr<Function>& Functions::at(uint64_t shared) {
  const auto known = by_address_.find(shared);
  Function* last = known != by_address_.end() ? known->second.get() : nullptr;
  if (last != nullptr && heap_.sample_ns() <= last->validity.checked_ns) return known->second;
  if (last != nullptr && last->validity.has_gone) last = nullptr;

  const std::optional<Function::Identity> identity = read_identity(shared);
  const bool is_unchanged = last != nullptr && identity == last->identity;
  if (last != nullptr) last->validity.set_checked(is_unchanged);
  std::shared_ptr<Function> found = identity && !is_unchanged ? read(shared, *identity) : nullptr;
  if (!found) return last != nullptr ? known->second : none_;
  if (last != nullptr && last->is_same_as(*found)) found->known_since_ns = last->known_since_ns;
  remember_bytecode(found);
  return by_address_[shared] = std::move(found);
}

Function* Functions::owner_of(uint64_t bytecode, uint64_t shared) {
  Function* function = at(shared).get();
  const bool is_owner = function != nullptr && function->bytecode == bytecode && !function->validity.has_gone &&
                        heap_.sample_ns() > function->validity.contested_ns;
  return is_owner ? function : nullptr;
}

Function* Functions::of_unoptimized(const Evidence& evidence) {
  const uint64_t bytecode = evidence.bytecode;
  if (!is_object(bytecode)) return nullptr;
  if (const auto known = by_address_.find(evidence.shared); known != by_address_.end()) {
    Function& function = *known->second;
    const Validity& validity = function.validity;
    if (function.bytecode == bytecode && heap_.sample_ns() > validity.contested_ns &&
        heap_.sample_ns() <= std::max(validity.checked_ns, validity.trusted_ns)) {
      return &function;
    }
  }
  if (Function* function = evidence.shared != 0 ? at(evidence.shared).get() : nullptr) {
    // Other bytecode has moved or been discarded since, or is a debugger's copy.
    const uint64_t sure_from_ns =
        function->bytecode == bytecode ? function->validity.contested_ns : function->known_since_ns;
    return heap_.sample_ns() > sure_from_ns ? function : nullptr;
  }

  // The old copy of a closure that has moved keeps its fields until it is overwritten.
  if (Function* function = owner_of(bytecode, heap_.field(evidence.closure, heap_.layout().closure_shared)))
    return function;
  for (const uint64_t vector : evidence.feedback) {
    if (Function* function = owner_of(bytecode, heap_.field(vector, feedback_shared))) return function;
  }
  const auto remembered = by_bytecode_.find(bytecode);
  if (remembered == by_bytecode_.end()) return nullptr;
  const std::shared_ptr<Function> last = remembered->second;
  if (heap_.has_ended()) return heap_.sample_ns() > last->validity.contested_ns ? last.get() : nullptr;
  // A dead function keeps pointing to where its bytecode was.
  Function* function = owner_of(bytecode, last->address);
  const uint64_t positions = heap_.field(bytecode, heap_.layout().bytecode_positions);
  return function != nullptr && heap_.byte_array(positions) == function->positions ? function : nullptr;
}

const ManagedFrame* Functions::frame_of(Function& function, std::optional<int32_t> bytecode_offset) {
  const ManagedFrame*& frame = function.frames[bytecode_offset.value_or(INT32_MIN)];
  if (frame != nullptr) return frame;
  heap_.count_kept(32);
  const int32_t position = bytecode_offset ? find_position(function.positions, *bytecode_offset).offset : -1;
  return frame = frames_.function({function.call_at(position)});
}

}  // namespace unspool::target::v8
