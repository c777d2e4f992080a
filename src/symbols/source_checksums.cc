#include "symbols/source_checksums.h"

#include <dwarf.h>

#include <utility>

#include "unwind/bytes/cursor.h"

// Debian's libiberty has this function, but not its header.
extern "C" void* md5_buffer(const char* buffer, size_t size, void* result);

namespace unspool::symbols {
namespace {

void skip_value(Cursor& cursor, uint64_t form, unsigned offset_size) {
  switch (form) {
    case DW_FORM_string: cursor.zero_terminated(); break;
    case DW_FORM_line_strp:
    case DW_FORM_strp: cursor.skip(offset_size); break;
    case DW_FORM_udata: cursor.uleb(); break;
    case DW_FORM_data1: cursor.skip(1); break;
    case DW_FORM_data2: cursor.skip(2); break;
    case DW_FORM_data4: cursor.skip(4); break;
    case DW_FORM_data8: cursor.skip(8); break;
    case DW_FORM_data16: cursor.skip(16); break;
    case DW_FORM_block: cursor.skip(cursor.uleb()); break;
    default: cursor.fail();
  }
}

// The list of folders and that of files have one layout: the content and form of each field, and then the entries.
std::vector<Md5> read_entries(Cursor& cursor, unsigned offset_size) {
  std::vector<std::pair<uint64_t, uint64_t>> fields(cursor.u8());
  for (auto& [content, form] : fields) {
    content = cursor.uleb();
    form = cursor.uleb();
  }
  std::vector<Md5> sums;
  for (uint64_t left = cursor.uleb(); left > 0 && !fields.empty() && cursor.ok(); --left) {
    Md5& sum = sums.emplace_back();
    for (const auto& [content, form] : fields) {
      if (content == DW_LNCT_MD5 && form == DW_FORM_data16) {
        sum = cursor.read<Md5>();
      } else {
        skip_value(cursor, form, offset_size);
      }
    }
  }
  return sums;
}

}  // namespace

Md5 md5_of(std::string_view bytes) {
  alignas(uint32_t) Md5 sum = {};
  md5_buffer(bytes.data(), bytes.size(), sum.data());
  return sum;
}

std::vector<Md5> read_file_checksums(const Region& line_table) {
  Cursor table(line_table);
  const unsigned offset_size = table.u32() == UINT32_MAX ? 8 : 4;
  if (offset_size == 8) table.u64();
  if (table.u16() != 5) return {};
  table.skip(2);  // the sizes of an address and a segment selector
  Cursor header(table.take(table.unsigned_integer(offset_size)));
  header.skip(5);                 // the parameters of the line program
  header.skip(header.u8() - 1U);  // the lengths of its standard opcodes
  read_entries(header, offset_size);
  std::vector<Md5> sums = read_entries(header, offset_size);
  return header.ok() ? sums : std::vector<Md5>();
}

}  // namespace unspool::symbols
