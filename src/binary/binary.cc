#include "binary/binary.h"

#include <algorithm>
#include <utility>

#include "binary/function_symbols.h"
#include "binary/go/frames.h"
#include "support/failure.h"
#include "support/text.h"
#include "unwind/arch/architectures.h"
#include "unwind/tables/find_row.h"

namespace unspool::binary {

namespace {

// The number is in the same place in every class of file, but in the file's own byte order.
std::string architecture_name(const Region& file) {
  Elf32_Ehdr header = {};
  file.read(0, header);
  const bool is_big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
  const uint16_t machine = is_big_endian ? __builtin_bswap16(header.e_machine) : header.e_machine;
  std::string name = fmt::format("ELF machine {}", machine);
  switch (machine) {
    case EM_386: return "32-bit x86";
    case EM_ARM: return "32-bit ARM";
    case EM_PPC:
    case EM_PPC64: return "PowerPC";
    case EM_S390: return "IBM Z";
    case EM_MIPS: return "MIPS";
    case EM_SPARC:
    case EM_SPARCV9: return "SPARC";
    case EM_BPF: return "BPF";
    case loongarch_machine: return "LoongArch";
    default: visit_architecture(machine, [&]<class Arch>(Arch) { name = Arch::name; });
  }
  return name;
}

// /proc/PID/root/PATH is PATH in the root of that process.
RootedPath split_at_root(std::string_view path) {
  std::string_view rest = path.substr(path.starts_with("/proc/") ? 6 : path.size());
  const auto pid = static_cast<pid_t>(take_number(rest));
  if (!rest.starts_with("root/")) return {nullptr, std::string(path)};
  return {open_root_of(pid), std::string(rest.substr(4))};
}

}  // namespace

Binary::Binary(ElfFile file) : ElfFile(std::move(file)) {
  const std::string& path = location_.path;
  switch (ElfImage::from_file(file_->bytes(), image_)) {
    case ElfError::none: break;
    case ElfError::not_elf: throw Failure("{} is not an ELF file", path);
    case ElfError::cut_short: throw Failure("{} is cut short: its ELF headers are not all there", path);
    case ElfError::not_64_bit_little_endian:
      throw Failure("{} is unsupported: it is a 32-bit or big-endian ELF file, for {}", path,
                    architecture_name(file_->bytes()));
  }
  Elf64_Ehdr header = {};
  file_->bytes().read(0, header);
  if (header.e_type != ET_EXEC && header.e_type != ET_DYN) {
    throw Failure("{} is not a program or a shared library; an object file must be linked first", path);
  }
  if (image_.segment_count() > most_segments) {
    throw Failure("{} is damaged: it claims {} segments, and unspool reads at most {}", path, image_.segment_count(),
                  most_segments);
  }
  machine_ = header.e_machine;
  program_entry_ = image_.is_program() ? image_.entry() : 0;
  for (unsigned i = 0; i < image_.segment_count(); ++i) {
    const Elf64_Phdr load = image_.segment(i);
    if (load.p_type == PT_LOAD && (load.p_flags & PF_X) != 0)
      code_segments_.push_back({load.p_offset, load.p_filesz, load.p_vaddr});
  }
}

std::unique_ptr<Binary> Binary::open(const std::string& path) {
  std::unique_ptr<FileBytes> file = FileBytes::load(open_regular_file(path));
  if (!file) throw Failure("cannot read {}: {}", path, errno == ENODEV ? "it is not a regular file" : error_text());
  auto binary = std::make_unique<Binary>(std::move(file), path);
  binary->location_ = split_at_root(path).without_links();
  return binary;
}

std::shared_ptr<Binary> Binary::of(std::shared_ptr<const FileBytes> file, RootedPath location) {
  try {
    return std::make_shared<Binary>(ElfFile(std::move(file), std::move(location)));
  } catch (const Failure&) {
    return nullptr;
  }
}

void Binary::require_supported(const std::string& path) const {
  if (!visit_architecture(machine_, [](auto) {})) {
    throw Failure("{} is for an unsupported architecture ({})", path, architecture_name(file_->bytes()));
  }
}

// A file of debug information may lack its segments too, but it still ends with its section headers.
void Binary::require_whole(const std::string& path) const {
  for (unsigned i = 0; i < image_.segment_count() && sections_.size() == 0; ++i) {
    const Elf64_Phdr load = image_.segment(i);
    if (load.p_type == PT_LOAD && image_.contents(load).size < load.p_filesz) {
      throw Failure("{} is cut short: its segments are not all there", path);
    }
  }
}

Region Binary::sframe() const {
  if (const Region section = sections_.find(".sframe").bytes; !section.empty()) return section;
  // GNU ld makes the segment too long, and what follows the table may be left over from its inputs.
  const Region segment = image_.find_segment(sframe_segment);
  SframeTable table;
  if (table.parse(segment) != SframeTable::Error::none) return segment;
  return segment.from(segment.address, table.next_table() - segment.address);
}

const go::ModuleData& Binary::go_module() const {
  if (!go_module_) go_module_ = go::read_module_data(image_, sections_);
  return *go_module_;
}

std::vector<std::string> Binary::why_tables_are_ignored() const {
  std::vector<std::string> reasons;
  for (const auto& reason : {flow::read_sframe_tables(sframe(), machine_).ignored, go_module().note}) {
    if (reason) reasons.push_back(*reason);
  }
  return reasons;
}

const flow::SframeFunctions& Binary::sframe_functions() {
  if (!sframe_functions_) sframe_functions_.emplace(image_, sframe(), machine_);
  return *sframe_functions_;
}

bool Binary::derive_row(uint64_t address, Row& row) {
  for (const flow::RowsFromEntry& stretch : untabled_code_) {
    if (stretch.code().contains(address)) return stretch.find_row(address, row);
  }
  if (!tabled_functions_) tabled_functions_ = flow::read_dwarf_functions(eh_frame(), false);
  const Region segment = image_.code_at(address);
  flow::AddressRange gap = {segment.address, segment.end()};
  for (const flow::AddressRange& function : tabled_functions_->functions()) {
    if (function.start <= address) gap.start = std::max(gap.start, function.end);
    if (function.start > address) gap.end = std::min(gap.end, function.start);
  }
  constexpr uint64_t longest_gap = 8 << 20;  // it is decoded whole, and a sample is waiting
  if (!gap.contains(address) || gap.end - gap.start > longest_gap) return false;
  std::vector<uint64_t> starts = {image_.entry()};
  for (const FunctionSymbol& symbol : read_function_symbols(*this)) {
    if (symbol.size != 0) starts.push_back(symbol.start);
  }
  return untabled_code_.emplace_back(image_, machine_, gap, std::move(starts)).find_row(address, row);
}

std::optional<uint64_t> Binary::code_address(uint64_t offset) const {
  for (const CodeSegment& code : code_segments_) {
    if (offset - code.offset < code.size) return code.address + (offset - code.offset);
  }
  return std::nullopt;
}

TableLookup Binary::find_row(uint64_t address, Row& row, TablePreference tables) {
  if (tables == TablePreference::dwarf_only) return find_dwarf_row(address, row);
  if (const Row* signal =
          machine_ == EM_386 ? X86_32::row_of_signal_return(image_.code_at(address), address + 1) : nullptr) {
    row = *signal;
    return {TableError::none};
  }
  // Go's .debug_frame says less, and is wrong where a function switches stacks.
  if (const go::Pclntab* table = go_table()) {
    const TableError error = go::find_row(*table, machine_, image_.code_at(address), address, row);
    if (error != TableError::not_covered) return {error};
  }
  const auto ask = [&](bool sframe) {
    return sframe ? TableLookup{sframe_functions().find_row(address, row), Method::sframe}
                  : find_dwarf_row(address, row);
  };
  const bool sframe_first = tables == TablePreference::sframe_first;
  const TableLookup first = ask(sframe_first);
  if (first.error == TableError::none) return first;
  const TableLookup second = ask(!sframe_first);
  return second.error == TableError::not_covered ? first : second;
}

TableLookup Binary::find_dwarf_row(uint64_t address, Row& row) {
  const TableError error = eh_frame_table().find_row(address, row);
  if (error == TableError::none) return {error};
  const TableError debug_error = debug_frame_table().find_row(address, row);
  return {debug_error == TableError::not_covered ? error : debug_error};
}

std::optional<Fde> Binary::find_fde(uint64_t address) {
  Fde fde;
  if (eh_frame_table().find_fde(address, fde) == TableError::none) return fde;
  if (debug_frame_table().find_fde(address, fde) == TableError::none) return fde;
  return std::nullopt;
}

std::optional<uint64_t> Binary::function_start(uint64_t address) {
  if (const std::optional<Fde> fde = find_fde(address)) return fde->start;
  if (const flow::AddressRange* function = sframe_functions().find(address)) return function->start;
  return std::nullopt;
}

Binary::OwnedTable& Binary::eh_frame_table() {
  if (eh_frame_) return *eh_frame_;
  eh_frame_.emplace(OwnedTable{}).table = find_eh_frame(image_, sections_.find(".eh_frame").bytes);
  eh_frame_->table.section.is_32_bit = machine_ == EM_386;
  return *eh_frame_;
}

Binary::OwnedTable& Binary::debug_frame_table() {
  if (debug_frame_) return *debug_frame_;
  OwnedTable& owned = debug_frame_.emplace(OwnedTable{});
  std::optional<SectionData> data = read_debug_section("frame");
  owned.unreadable = !data;
  if (data) owned.data = std::move(*data);
  owned.table.section = {owned.data.bytes, FrameSection::Format::debug_frame, &image_, machine_ == EM_386};
  return owned;
}

TableError Binary::OwnedTable::find_fde(uint64_t address, Fde& fde) {
  if (!table.is_indexed() && built_index.empty()) build_index();
  const TableError error = table.find_fde(address, fde);
  if (error != TableError::bad_index || !built_index.empty()) return error;
  build_index();
  return table.find_fde(address, fde);
}

TableError Binary::OwnedTable::find_row(uint64_t address, Row& row) {
  Fde fde;
  const TableError error = find_fde(address, fde);
  return error == TableError::none ? unspool::find_row(table.section, fde, address, row) : error;
}

void Binary::OwnedTable::build_index() {
  size_t count = 1;  // never empty, which is how a built index is told
  FdeReader reader(table.section);
  for (Fde fde; reader.next(fde);) ++count;
  built_index.resize(count);
  table.build_index(built_index);
}

}  // namespace unspool::binary
