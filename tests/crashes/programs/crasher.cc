// Ends as its argument says, under main, planted::outer, planted::inlined and planted::inner. It leaves no core.

#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

extern "C" const char __ehdr_start;  // NOLINT: the linker's name

namespace planted {

const char* mode = "";
sigjmp_buf recovery;
int* volatile nowhere = reinterpret_cast<int*>(16);
void (*volatile no_function)() = nullptr;

bool is(const char* name) { return std::strcmp(mode, name) == 0; }

[[gnu::noinline]] int descend(int depth) {
  volatile char room[200] = {};
  return depth < 0 ? 0 : descend(depth + 1) + room[0];
}

[[gnu::noinline]] void inner() {
  if (is("where")) {
    std::printf("%tx %tx", static_cast<const char*>(__builtin_return_address(0)) - &__ehdr_start,
                reinterpret_cast<const char*>(&inner) - &__ehdr_start);
    return;
  }
  if (is("abort")) std::abort();
  if (is("null_call")) no_function();
  if (is("overflow")) descend(0);
  if (is("exit")) std::exit(128 + SIGSEGV);
  for (const int signal : {SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGTERM}) {
    if (is(sigabbrev_np(signal))) std::raise(signal);
  }
  if (is("queued")) {
    siginfo_t info = {};
    info.si_code = SEGV_ACCERR;
    info.si_addr = nowhere;
    syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGSEGV, &info);
    return;
  }
  *nowhere = 1;
}

[[gnu::always_inline]] inline void inlined() {
  inner();  // the inner call
}

[[gnu::noinline]] void* outer(void* result) {
  inlined();  // the outer call
  return result;
}

void recover(int /*signal*/) { siglongjmp(recovery, 1); }

void give_up(int signal) { std::signal(signal, SIG_DFL); }

const char* name_of(sighandler_t handler) {
  return handler == SIG_DFL ? "default" : handler == SIG_IGN ? "ignored" : handler == recover ? "own" : "foreign";
}

void print_action(int signal) {
  struct sigaction action = {};
  sigaction(signal, nullptr, &action);
  std::printf("%d %s %x %d %d\n", signal, name_of(action.sa_handler), action.sa_flags,
              sigismember(&action.sa_mask, SIGUSR1), action.sa_restorer != nullptr);
}

// It ends with the default action for each signal.
void print_actions() {
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS}) {
    print_action(signal);
    for (const auto set : {::signal, ssignal, sysv_signal, __sysv_signal}) {
      for (const sighandler_t handler : {recover, SIG_IGN, SIG_DFL}) {
        std::puts(name_of(set(signal, handler)));
        print_action(signal);
      }
    }
    for (const int flags : {SA_SIGINFO, SA_ONSTACK | SA_NODEFER, SA_RESTART}) {
      struct sigaction action = {};
      action.sa_flags = flags;
      sigaddset(&action.sa_mask, SIGUSR1);
      struct sigaction old = {};
      sigaction(signal, &action, &old);
      std::printf("%s %x\n", name_of(old.sa_handler), old.sa_flags);
      print_action(signal);
    }
  }
  std::fflush(stdout);
}

}  // namespace planted

int main(int /*count*/, char** arguments) {
  using namespace planted;
  mode = arguments[1];
  const rlimit none = {0, 0};
  const rlimit small = {1 << 20, 1 << 20};
  setrlimit(RLIMIT_CORE, &none);
  setrlimit(RLIMIT_STACK, &small);
  if (is("handled")) {
    std::signal(SIGSEGV, recover);
    for (volatile int round = 0; round < 1000; round = round + 1) {
      if (sigsetjmp(recovery, 1) == 0) outer(nullptr);
    }
    return 0;
  }
  if (is("handled_once")) std::signal(SIGSEGV, give_up);
  if (is("actions")) print_actions();
  if (is("vfork")) {
    if (vfork() == 0) *nowhere = 2;  // NOLINT: the child is to fault in its parent's memory
    int status = 0;
    wait(&status);
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV ? 0 : 1;
  }
  if (is("wait")) return std::puts("ready") < 0 || std::fflush(stdout) != 0 || std::getchar() != EOF;
  if (is("threads")) {
    pthread_t threads[4];
    for (pthread_t& thread : threads) pthread_create(&thread, nullptr, outer, nullptr);
    pthread_join(threads[0], nullptr);
  }
  for (int child = 0; is("children") && child < 3; ++child) {
    if (fork() == 0) break;
    wait(nullptr);
    if (child == 2) return 0;
  }
  outer(nullptr);
  return 0;
}
