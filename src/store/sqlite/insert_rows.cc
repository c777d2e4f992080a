#include "store/sqlite/insert_rows.h"

#include <fmt/format.h>

namespace unspool::store {

// OR FAIL spares the statement a journal of its own. The transaction is rolled back in any case.
std::string insert_statement(std::string_view table, size_t rows, size_t columns) {
  const std::string row = fmt::format("({})", fmt::join(std::vector(columns, '?'), ","));
  return fmt::format("INSERT OR FAIL INTO {} VALUES {}", table,
                     fmt::join(std::vector<std::string_view>(rows, row), ","));
}

}  // namespace unspool::store
