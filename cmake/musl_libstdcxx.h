// Comes before every source file in a build by musl.cmake. It takes back what libstdc++'s headers assume of glibc.

#pragma once

#ifndef __GLIBC_PREREQ
#define __GLIBC_PREREQ(major, minor) 0
#define __locale_t locale_t
#endif

#include <version>

#undef _GLIBCXX_USE_PTHREAD_COND_CLOCKWAIT
#undef _GLIBCXX_USE_PTHREAD_MUTEX_CLOCKLOCK
#undef _GLIBCXX_USE_PTHREAD_RWLOCK_CLOCKLOCK
