#pragma once

#include <gtest/gtest.h>

#include "unwind/bytes/sanitizers.h"

// Skips a test that only the plain build can run.
#define SKIP_IF_SANITIZED(reason) \
  if (::unspool::is_sanitized) GTEST_SKIP() << "not under sanitizers: " reason
