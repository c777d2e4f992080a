//   family fork            main > parent_work > spin, and in a child main > child_work > spin
//   family exec PROGRAM    main > parent_work > spin, and then the process becomes PROGRAM

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

FRAME void parent_work(void) {
  while (keep_going()) spin();
}

FRAME void child_work(void) {
  while (keep_going()) spin();
}

int main(int argc, char** argv) {
  if (argc == 3 && strcmp(argv[1], "exec") == 0) {
    parent_work();
    execv(argv[2], argv + 2);
    return 127;
  }
  const pid_t child = fork();
  if (child == 0) {
    child_work();
    _exit(0);
  }
  parent_work();
  int status = 1;
  return waitpid(child, &status, 0) == child && status == 0 ? 0 : 1;
}
