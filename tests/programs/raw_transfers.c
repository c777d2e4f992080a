// Makes large transfers by its own instructions, each in a new thread and with a slow peer, and prints their results.

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { size = 1 << 20 };

static char sent[size], received[size];
static int ends[2];
static pthread_t caller;

static inline __attribute__((always_inline)) long raw(long number, long a, long b, long c, long d, long e) {
  register long r10 __asm__("r10") = d;
  register long r8 __asm__("r8") = e;
  register long r9 __asm__("r9") = 0;
  long result;
  __asm__ volatile("mov %1, %%eax; syscall"
                   : "=&a"(result)
                   : "i"(number), "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return result;
}

#define THIRDS(buffer) {{buffer, 1000}, {(buffer) + 1000, size / 2}, {(buffer) + 1000 + size / 2, size / 2 - 1000}}
static struct iovec out[] = THIRDS(sent), in[] = THIRDS(received);
static struct msghdr outgoing = {.msg_iov = out, .msg_iovlen = 3}, incoming = {.msg_iov = in, .msg_iovlen = 3};
static int file, full_pipe[2];

static long by_write(void) { return raw(SYS_write, ends[1], (long)sent, size, 0, 0); }
static long by_writev(void) { return raw(SYS_writev, ends[1], (long)out, 3, 0, 0); }
static long by_sendto(void) { return raw(SYS_sendto, ends[1], (long)sent, size, 0, 0); }
static long by_sendmsg(void) { return raw(SYS_sendmsg, ends[1], (long)&outgoing, 0, 0, 0); }
static long by_sendfile(void) { return raw(SYS_sendfile, ends[1], file, (long)&(off_t){0}, size, 0); }
static long by_splice(void) { return raw(SYS_splice, full_pipe[0], 0, ends[1], 0, size); }
static long by_recvfrom(void) { return raw(SYS_recvfrom, ends[0], (long)received, size, MSG_WAITALL, 0); }
static long by_recvmsg(void) { return raw(SYS_recvmsg, ends[0], (long)&incoming, MSG_WAITALL, 0, 0); }
static long by_recv_some(void) { return raw(SYS_recvfrom, ends[0], (long)received, size, 0, 0); }

static void drains(void) {
  for (long done = 0, count = 1; count > 0; done += count) count = read(ends[0], received + done, size - done);
}

static void feeds(void) { send(ends[1], sent + 1000, size - 1000, MSG_NOSIGNAL); }
static void hangs_up(void) { shutdown(ends[0], SHUT_RDWR); }
static void signals(void) { pthread_kill(caller, SIGUSR1); }
static void idles(void) {}
static void on_signal(int number) { (void)number; }

struct Case {
  const char* name;
  long (*call)(void);
  void (*peer)(void);
  int is_pipe;
};

static void* call(void* data) {
  const struct Case* one = data;
  const long count = one->call();
  if (one->peer == drains) close(ends[1]);
  if (one->peer == feeds) shutdown(ends[0], SHUT_RD);
  return (void*)count;
}

int main(void) {
  for (int i = 0; i < size; ++i) sent[i] = (char)(i % 251);
  file = memfd_create("sent", 0);
  if (pipe(full_pipe) != 0 || fcntl(full_pipe[1], F_SETPIPE_SZ, size) < 0) abort();
  if (write(file, sent, size) != size || write(full_pipe[1], sent, size) != size) abort();
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
#define CASE(call, peer, is_pipe) {#call " " #peer, by_##call, peer, is_pipe}
  struct Case cases[] = {CASE(write, drains, 1),   CASE(write, drains, 0),   CASE(writev, drains, 1),
                         CASE(sendto, drains, 0),  CASE(sendmsg, drains, 0), CASE(sendfile, drains, 0),
                         CASE(splice, drains, 0),  CASE(recvfrom, feeds, 0), CASE(recvmsg, feeds, 0),
                         CASE(write, hangs_up, 0), CASE(write, signals, 1),  CASE(recv_some, idles, 0)};
  for (struct Case* one = cases; one < cases + sizeof cases / sizeof *cases; ++one) {
    memset(received, 0, size);
    if ((one->is_pipe ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) != 0) abort();
    if ((one->peer == feeds || one->peer == idles) && write(ends[1], sent, 1000) != 1000) abort();
    pthread_create(&caller, NULL, call, one);
    usleep(100000);
    one->peer();
    void* count = NULL;
    pthread_join(caller, &count);
    printf("%s: %s\n", one->name,
           (long)count != size                 ? "short"
           : memcmp(sent, received, size) == 0 ? "whole"
                                               : "wrong");
  }
}
