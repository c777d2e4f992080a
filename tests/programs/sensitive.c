// sensitive [PART]: says "ready", waits for a line, and then does what a profiler could disturb, or that one part of
// it. What it prints must be the same whether or not it is profiled. Every part calls work(), for a tracer to probe.

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/random.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "burn.h"

enum { wait_ns = 1000000, large = 1 << 20 };

static volatile sig_atomic_t received[NSIG];
static char buffer[large];
static int poller;
static int sockets[2];
static FILE* stream;

static void receive(int number) { ++received[number]; }

FRAME void work(void) {
  for (int round = 0; round < 3; ++round) spin();
}

static long now_ns(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

static struct timespec after(long ns) {
  const long time = now_ns(CLOCK_REALTIME) + ns;
  return (struct timespec){time / 1000000000, time % 1000000000};
}

// Each is true if its wait has timed out.
static int in_nanosleep(void) { return nanosleep(&(struct timespec){0, wait_ns}, NULL) == 0; }
static int in_usleep(void) { return usleep(wait_ns / 1000) == 0; }
static int in_poll(void) { return poll(NULL, 0, 1) == 0; }
static int in_select(void) { return select(0, NULL, NULL, NULL, &(struct timeval){0, wait_ns / 1000}) == 0; }
static int in_epoll_wait(void) { return epoll_wait(poller, &(struct epoll_event){0}, 1, 1) == 0; }
static int in_syscall(void) { return syscall(SYS_nanosleep, &(struct timespec){0, wait_ns}, NULL) == 0; }
static int in_recv(void) { return recv(sockets[0], buffer, 1, 0) < 0 && errno == EAGAIN; }

static int in_fgetc(void) {
  clearerr(stream);
  return fgetc(stream) == EOF && errno == EAGAIN;
}

static int in_sigtimedwait(void) {
  sigset_t all;
  sigfillset(&all);
  return sigtimedwait(&all, NULL, &(struct timespec){0, wait_ns}) < 0 && errno == EAGAIN;
}

static int in_sem_timedwait(void) {
  sem_t semaphore;
  sem_init(&semaphore, 0, 0);
  const struct timespec end = after(wait_ns);
  return sem_timedwait(&semaphore, &end) < 0 && errno == ETIMEDOUT;
}

static int in_own_instruction(void) {
  const struct timespec time = {0, wait_ns};
  long result = SYS_nanosleep;
  __asm__ volatile("syscall" : "+a"(result) : "D"(&time), "S"(0) : "rcx", "r11", "memory");
  return result == 0;
}

struct Wait {
  const char* name;
  int (*run)(void);
  int failures;
};

static void* wait_often(void* data) {
  struct Wait* wait = data;
  for (int round = 0; round < 40; ++round) {
    work();
    wait->failures += !wait->run();
  }
  return NULL;
}

// A thread for each, so that what a profiler learns from one kind does not help it with the next.
static void waits(void) {
#define WAIT(name) {#name, in_##name, 0}
  struct Wait all[] = {WAIT(nanosleep),    WAIT(usleep),        WAIT(poll),           WAIT(select),
                       WAIT(epoll_wait),   WAIT(syscall),       WAIT(recv),           WAIT(fgetc),
                       WAIT(sigtimedwait), WAIT(sem_timedwait), WAIT(own_instruction)};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) != 0) abort();
  setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, wait_ns / 1000}, sizeof(struct timeval));
  stream = fdopen(sockets[0], "r");
  for (struct Wait* wait = all; wait < all + sizeof all / sizeof *all; ++wait) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, wait_often, wait) != 0) abort();
    pthread_join(thread, NULL);
    printf("%s: %d failures\n", wait->name, wait->failures);
  }
}

// A signal cuts each of these short.
static void transfers(void) {
  int ends[2];
  if (pipe(ends) != 0) abort();
  if (fork() == 0) {
    close(ends[1]);
    while (read(ends[0], buffer, large) > 0) usleep(50);
    _exit(0);
  }
  const int zeros = open("/dev/zero", O_RDONLY);
  int short_ones = 0;
  for (int round = 0; round < 30; ++round) {
    work();
    short_ones += write(ends[1], buffer, large) != large;
    short_ones += read(zeros, buffer, large) != large;
    short_ones += getrandom(buffer, large / 4, 0) != large / 4;
  }
  close(ends[1]);
  wait(NULL);
  printf("%d short transfers\n", short_ones);
}

static void timers(void) {
  sigset_t alarm;
  sigset_t none;
  sigemptyset(&none);
  sigemptyset(&alarm);
  sigaddset(&alarm, SIGALRM);
  sigprocmask(SIG_BLOCK, &alarm, NULL);
  int early_returns = 0;
  for (int round = 1; round <= 40; ++round) {
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 3000}}, NULL);
    work();
    while (sigsuspend(&none) != 0 && received[SIGALRM] < round) ++early_returns;
  }
  printf("%d early returns\n", early_returns);
}

// SIGCHLD is ignored, and so interrupts nothing.
static void children(void) {
  int failures = 0;
  int status = 0;
  for (int round = 0; round < 5; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      work();
      execl("/proc/self/exe", "sensitive", "exit", NULL);
      _exit(1);
    }
    failures += epoll_wait(poller, &(struct epoll_event){0}, 1, 40) != 0;
    failures += waitpid(-1, &status, WUNTRACED | WCONTINUED) != child;
    printf("child's status %x\n", status);
  }
  printf("%d failures, no other child %d\n", failures, waitpid(-1, NULL, WNOHANG | __WALL) < 0);
}

// As a debugger does, and as LeakSanitizer does.
static void ptraces(void) {
  int status = 0;
  work();
  const pid_t tracee = fork();
  if (tracee == 0) {
    if (ptrace(PTRACE_TRACEME, 0, 0, 0) != 0) _exit(errno);
    (void)raise(SIGSTOP);
    _exit(0);
  }
  waitpid(tracee, &status, 0);
  printf("tracee's status %x\n", status);
  kill(tracee, SIGKILL);
  waitpid(tracee, NULL, 0);

  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  if (fork() == 0) _exit(ptrace(PTRACE_SEIZE, getppid(), 0, 0) == 0 ? 0 : errno);
  wait(&status);
  printf("tracer's status %x\n", status);
}

static void* guarded_stack(size_t size) {
  const size_t guard = 65536;
  char* memory = mmap(NULL, guard + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(memory + guard, size, PROT_READ | PROT_WRITE);
  return memory + guard;
}

static void work_long(void) {
  for (int round = 0; round < 100; ++round) work();
}

static void print_signal_stack(const void* own) {
  stack_t stack;
  sigaltstack(NULL, &stack);
  printf("signal stack: own %d, flags %x, size %zu\n", stack.ss_sp == own, stack.ss_flags, stack.ss_size);
}

static void work_in_handler(int number) {
  receive(number);
  work_long();
}

static void small_stacks(void) {
  static ucontext_t home;
  static ucontext_t fiber;
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = guarded_stack(1024), .ss_size = 1024};
  fiber.uc_link = &home;
  makecontext(&fiber, work_long, 0);
  swapcontext(&home, &fiber);

  print_signal_stack(NULL);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = work_in_handler, .sa_flags = SA_ONSTACK}, NULL);
  for (size_t size = 8192; size <= 16384; size *= 2) {
    const stack_t stack = {.ss_sp = guarded_stack(size), .ss_size = size};
    sigaltstack(&stack, NULL);
    print_signal_stack(stack.ss_sp);
    (void)raise(SIGUSR1);
  }
  sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
  print_signal_stack(NULL);
  makecontext(&fiber, work_long, 0);
  swapcontext(&home, &fiber);
}

#define PART(name) \
  if (argc == 1 || strcmp(argv[1], #name) == 0) name()

int main(int argc, char** argv) {
  if (argc == 2 && strcmp(argv[1], "exit") == 0) return 3;
  dprintf(1, "ready\n");
  if (read(0, buffer, 1) != 1) return 2;
  for (int number = 1; number < NSIG; ++number) {
    const int is_fault = number == SIGSEGV || number == SIGBUS || number == SIGILL;
    if (!is_fault && number != SIGCHLD) sigaction(number, &(struct sigaction){.sa_handler = receive}, NULL);
  }
  poller = epoll_create1(0);
  PART(waits);
  PART(transfers);
  PART(timers);
  PART(children);
  PART(ptraces);
  PART(small_stacks);
  for (int number = 1; number < NSIG; ++number) {
    if (received[number] != 0) printf("signal %d came %d times\n", number, received[number]);
  }
  return 42;
}
