// launcher HOW PROGRAM: runs the program through the libc function HOW. Except for system and popen, it gets an
// environment of GIVEN=1 alone.

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int wait_for(pid_t child) {
  int status = 1;
  return waitpid(child, &status, 0) != child || status != 0;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const char* how = argv[1];
  char* program = argv[2];
  // NOLINTBEGIN(cert-env33-c): the shell is what is tested
  if (strcmp(how, "system") == 0) return system(program) != 0;
  if (strcmp(how, "popen") == 0) return pclose(popen(program, "w")) != 0;
  // NOLINTEND(cert-env33-c)

  char** arguments = argv + 2;
  char* given[] = {"GIVEN=1", NULL};
  pid_t child = 0;
  if (strcmp(how, "posix_spawn") == 0)
    return posix_spawn(&child, program, NULL, NULL, arguments, given) || wait_for(child);
  if (strcmp(how, "posix_spawnp") == 0)
    return posix_spawnp(&child, program, NULL, NULL, arguments, given) || wait_for(child);
  if (strcmp(how, "execve") == 0) execve(program, arguments, given);
  if (strcmp(how, "execvpe") == 0) execvpe(program, arguments, given);
  if (strcmp(how, "execle") == 0) execle(program, program, NULL, given);
  if (strcmp(how, "fexecve") == 0) fexecve(open(program, O_RDONLY | O_CLOEXEC), arguments, given);

  clearenv();
  putenv(given[0]);
  if (strcmp(how, "execv") == 0) execv(program, arguments);
  if (strcmp(how, "execvp") == 0) execvp(program, arguments);
  if (strcmp(how, "execl") == 0) execl(program, program, NULL);
  if (strcmp(how, "execlp") == 0) execlp(program, program, NULL);
  _exit(127);
}
