#include "store/sqlite/database.h"

#include <sqlite3.h>

#include <cerrno>
#include <exception>
#include <utility>

#include "support/failure.h"
#include "support/staged_file.h"

namespace unspool::store {
namespace {

constexpr int lock_wait_ms = 1000;

std::string file_uri(std::string_view path) {
  std::string uri = "file://";
  for (const char letter : path) {
    const bool reserved = letter == '%' || letter == '?' || letter == '#';
    uri += reserved ? fmt::format("%{:02x}", static_cast<int>(letter)) : std::string(1, letter);
  }
  return uri;
}

struct Scan {
  static constexpr const char* pointer_type = "Scan";

  sqlite3_value**& arguments;
  const std::function<void()>& take;
  std::exception_ptr failure;  // which must not pass through SQLite
};

void take_row(sqlite3_context* context, int count, sqlite3_value** arguments) {
  auto* scan =
      static_cast<Scan*>(count > 0 ? sqlite3_value_pointer(arguments[count - 1], Scan::pointer_type) : nullptr);
  if (scan == nullptr) return;  // the file's own schema has called it
  scan->arguments = arguments;
  try {
    scan->take();
  } catch (...) {
    scan->failure = std::current_exception();
    sqlite3_result_error_code(context, SQLITE_ABORT);
  }
}

}  // namespace

Database::Database(const std::string& path, Access access, std::string name, const char* option)
    : handle_(nullptr, sqlite3_close_v2), access_(access), name_(std::move(name)), option_(option) {
  const std::string uri = file_uri(path) + (access == Access::read_alone ? "?immutable=1" : "");
  const int mode = access == Access::write ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY;
  sqlite3* handle = nullptr;
  const int status = sqlite3_open_v2(uri.c_str(), &handle, mode | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(handle);
  if (status != SQLITE_OK) fail();
  sqlite3_busy_timeout(handle, lock_wait_ms);
  // A view or a virtual table in the place of a table, or a trigger on one, could make a statement run for ever.
  sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
  sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
  sqlite3_drop_modules(handle, nullptr);
  sqlite3_create_function(handle, "take_row", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, nullptr, take_row, nullptr, nullptr);
}

// Prepared statements stay behind, since they refer to their Database.
Database::Database(Database&& other) noexcept
    : handle_(std::move(other.handle_)),
      access_(other.access_),
      name_(std::move(other.name_)),
      option_(other.option_) {}

void Database::execute(const char* sql) {
  if (!try_execute(sql)) fail();
}

bool Database::try_execute(const char* sql) {
  return sqlite3_exec(handle_.get(), sql, nullptr, nullptr, nullptr) == SQLITE_OK;
}

Statement& Database::prepared(const std::string& sql) {
  std::shared_ptr<Statement>& statement = prepared_[sql];
  if (!statement) statement = std::make_shared<Statement>(*this, sql.c_str());
  return *statement;
}

void Database::transact(const std::function<void()>& work) {
  execute("BEGIN IMMEDIATE");
  try {
    work();
    execute("COMMIT");
  } catch (...) {
    try_execute("ROLLBACK");
    throw;
  }
}

bool Database::has_moved() {
  int moved = 0;
  sqlite3_file_control(handle_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

void Database::fail() const {
  const int status = sqlite3_errcode(handle_.get());
  if (status == SQLITE_NOMEM && errno == ENOMEM) throw std::bad_alloc();
  // SQLite gives the same status for a size that it refuses to ask malloc() for.
  if (status == SQLITE_NOMEM) fail_as_damaged("a row claims an impossible size");
  const char* cause = sqlite3_errmsg(handle_.get());
  if (access_ == Access::write) {
    const int error = sqlite3_system_errno(handle_.get());
    if (status == SQLITE_FULL) fail_to_write(name_, ENOSPC, option_);
    if (status == SQLITE_IOERR && error != 0) fail_to_write(name_, error, option_);
    if (option_ == nullptr) throw Failure("cannot write '{}': {}", name_, cause);
    throw Failure("cannot write '{}': {}; choose another path with {}", name_, cause, option_);
  }
  if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB || status == SQLITE_ERROR) fail_as_damaged(cause);
  if (status == SQLITE_BUSY) throw Failure("cannot read '{}': another program has locked it; try again", name_);
  if (sqlite3_extended_errcode(handle_.get()) == SQLITE_READONLY_ROLLBACK) {
    throw Failure("cannot read '{}': a change to it was cut off; copy it, with its -journal file, to a folder of yours",
                  name_);
  }
  throw Failure("cannot read '{}': {}; copy it, with any -wal file, to a folder that you can write", name_, cause);
}

void Database::fail_as_damaged(std::string_view cause) const {
  throw Failure("'{}' is damaged: {}; copy it or record it again", name_, cause);
}

Statement::Statement(Database& database, const char* sql) : database_(database), handle_(nullptr, sqlite3_finalize) {
  sqlite3_stmt* handle = nullptr;
  if (sqlite3_prepare_v2(database.handle_.get(), sql, -1, &handle, nullptr) != SQLITE_OK) database.fail();
  handle_.reset(handle);
}

void Statement::scan(const std::function<void()>& take) {
  Scan scan = {arguments_, take};
  sqlite3_bind_pointer(handle_.get(), 1, &scan, Scan::pointer_type, nullptr);
  const int status = sqlite3_step(handle_.get());
  arguments_ = nullptr;
  if (scan.failure) std::rethrow_exception(scan.failure);
  if (status != SQLITE_DONE) database_.fail();
}

bool Statement::next_row() {
  const int status = sqlite3_step(handle_.get());
  if (status == SQLITE_ROW) return true;
  if (status != SQLITE_DONE) database_.fail();
  reset();
  return false;
}

void Statement::reset() { sqlite3_reset(handle_.get()); }

sqlite3_value* Statement::cell_at(int column) const {
  return arguments_ != nullptr ? arguments_[column] : sqlite3_column_value(handle_.get(), column);
}

bool Statement::is_null(int column) const { return sqlite3_value_type(cell_at(column)) == SQLITE_NULL; }

bool Statement::read_integer(int column, int64_t& number) const {
  sqlite3_value* cell = cell_at(column);
  if (sqlite3_value_type(cell) != SQLITE_INTEGER) return false;
  number = sqlite3_value_int64(cell);
  return true;
}

std::string_view Statement::text(int column) const {
  sqlite3_value* cell = cell_at(column);
  const auto* bytes = static_cast<const char*>(sqlite3_value_blob(cell));
  return {bytes, static_cast<size_t>(sqlite3_value_bytes(cell))};
}

void Statement::bind(int parameter, uint64_t value) {
  sqlite3_bind_int64(handle_.get(), parameter, static_cast<int64_t>(value));
}

void Statement::bind(int parameter, std::nullopt_t /*value*/) { sqlite3_bind_null(handle_.get(), parameter); }

void Statement::bind(int parameter, std::string_view value) {
  const char* bytes = value.empty() ? "" : value.data();  // a null pointer would bind NULL
  if (sqlite3_bind_text64(handle_.get(), parameter, bytes, value.size(), SQLITE_STATIC, SQLITE_UTF8) != SQLITE_OK) {
    database_.fail();
  }
}

void Statement::bind(int parameter, Blob value) {
  const char* bytes = value.bytes.empty() ? "" : value.bytes.data();
  if (sqlite3_bind_blob64(handle_.get(), parameter, bytes, value.bytes.size(), SQLITE_STATIC) != SQLITE_OK)
    database_.fail();
}

}  // namespace unspool::store
