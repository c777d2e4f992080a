// record_deferred PROGRAM > perf.data
// Samples a short program with deferred call chains, which Debian's perf cannot ask for, and writes the kernel's
// records in perf's pipe form. Prints "SAMPLES CHAINS" on standard error. Exits with 77 if the kernel refuses.

#include <errno.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { record_deferred_chain = 22, record_attributes = 64, ring_pages = 128, refused = 77 };

static struct perf_event_attr attributes(void) {
  struct perf_event_attr attr = {
      .type = PERF_TYPE_SOFTWARE,
      .size = sizeof attr,
      .config = PERF_COUNT_SW_CPU_CLOCK,
      .sample_period = 500000,
      .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN,
      .disabled = 1,
      .enable_on_exec = 1,
      .mmap = 1,
      .mmap2 = 1,
      .comm = 1,
      .comm_exec = 1,
      .task = 1,
      .sample_id_all = 1,
  };
  // defer_callchain and defer_output, which older headers lack, in the word of flags that follows read_format.
  unsigned char* flags = (unsigned char*)&attr.read_format + sizeof attr.read_format;
  flags[38 / 8] |= 1 << 38 % 8;
  flags[39 / 8] |= 1 << 39 % 8;
  return attr;
}

static void write_file(const struct perf_event_attr* attr, const char* records, uint64_t size) {
  const uint64_t header_size = 16;
  const uint64_t id = 1;
  const struct perf_event_header header = {record_attributes, 0, sizeof header + sizeof *attr + sizeof id};
  fputs("PERFILE2", stdout);
  fwrite(&header_size, sizeof header_size, 1, stdout);
  fwrite(&header, sizeof header, 1, stdout);
  fwrite(attr, sizeof *attr, 1, stdout);
  fwrite(&id, sizeof id, 1, stdout);
  fwrite(records, size, 1, stdout);
}

static unsigned count_records(const char* records, uint64_t size, uint32_t type) {
  unsigned count = 0;
  struct perf_event_header header;
  for (uint64_t offset = 0; offset < size; offset += header.size) {
    memcpy(&header, records + offset, sizeof header);
    count += header.type == type;
  }
  return count;
}

int main(int argc, char** argv) {
  int gate[2];
  if (argc < 2 || pipe(gate) != 0) return 2;
  const pid_t child = fork();
  if (child < 0) return 2;
  if (child == 0) {
    char go;
    close(gate[1]);
    if (read(gate[0], &go, 1) == 1) execv(argv[1], argv + 1);
    _exit(127);
  }

  struct perf_event_attr attr = attributes();
  const int event = (int)syscall(SYS_perf_event_open, &attr, child, -1, -1, 0);
  if (event < 0) {
    fprintf(stderr, "perf_event_open: %s\n", strerror(errno));
    return refused;
  }
  // The ring is never drained, so it cannot wrap.
  const struct perf_event_mmap_page* ring =
      mmap(NULL, (size_t)(1 + ring_pages) * getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
  int status = 0;
  if (ring == MAP_FAILED || write(gate[1], "", 1) != 1 || waitpid(child, &status, 0) != child || status != 0) return 2;

  const char* records = (const char*)ring + ring->data_offset;
  write_file(&attr, records, ring->data_head);
  fprintf(stderr, "%u %u\n", count_records(records, ring->data_head, PERF_RECORD_SAMPLE),
          count_records(records, ring->data_head, record_deferred_chain));
  return fflush(stdout) == 0 ? 0 : 2;
}
