// Calls whose structs, flags or variadic arguments need converting.
#define _GNU_SOURCE
#include <error.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <locale.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <unistd.h>
int main(void) {
  struct semid_ds facts;
  int set = semget(IPC_PRIVATE, 3, 0640), on_death = 0;
  semctl(set, 0, SETALL, (unsigned short[]){4, 5, 6}), semctl(set, 0, IPC_STAT, &facts);
  printf("%lu %o %d %d\n", facts.sem_nsems, facts.sem_perm.mode, facts.sem_ctime > 0, semctl(set, 2, GETVAL));
  semctl(set, 0, IPC_RMID);
  prctl(PR_SET_PDEATHSIG, SIGWINCH), prctl(PR_GET_PDEATHSIG, &on_death);
  printf("%d %d %d\n", on_death, localeconv()->int_n_sign_posn == CHAR_MAX, localeconv()->p_cs_precedes == CHAR_MAX);
  program_invocation_name = "tool";
  error_at_line(0, EPERM, "list", 4, "%2$g then %1$s", "this", 0.25);
}
