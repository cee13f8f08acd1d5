// Runs programs from standard input, two iterations each, and answers each with one byte: 0, or the
// signal that it raised. A program is a list of pieces, each an address, a length and bytes. A piece
// at the start of the code pages ends the list, and is what runs.
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

static sigjmp_buf way_out;

static void leave(int signal) { siglongjmp(way_out, signal); }

// The program may change every register, so it never returns into compiled code that needs one.
static int run(void *code) {
  int signal = sigsetjmp(way_out, 1);
  if (signal != 0)
    return signal < 0 ? 0 : signal;
  ((void (*)(uint64_t))code)(2);
  siglongjmp(way_out, -1);
}

int main(int count, char **arguments) {
  if (count != 4)
    return 2;
  static char handler_stack[1 << 20];
  char *start = (char *)strtoull(arguments[1], NULL, 10);
  char *code = (char *)strtoull(arguments[2], NULL, 10);
  char *end = (char *)strtoull(arguments[3], NULL, 10);
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
  if (mmap(start, end - start, PROT_READ | PROT_WRITE, flags, -1, 0) != start)
    return 1;
  stack_t stack = {.ss_sp = handler_stack, .ss_size = sizeof handler_stack};
  struct sigaction action = {.sa_handler = leave, .sa_flags = SA_ONSTACK};
  sigaltstack(&stack, NULL);
  int signals[] = {SIGILL, SIGSEGV, SIGBUS, SIGFPE, SIGTRAP};
  for (size_t index = 0; index < sizeof signals / sizeof *signals; index++)
    sigaction(signals[index], &action, NULL);

  setbuf(stdout, NULL);
  uint64_t header[2];
  while (fread(header, sizeof header, 1, stdin) == 1) {
    char *piece = (char *)header[0];
    if (piece == code)
      mprotect(code, header[1], PROT_READ | PROT_WRITE);
    if (fread(piece, 1, header[1], stdin) != header[1])
      return 1;
    if (piece == code) {
      mprotect(code, header[1], PROT_READ | PROT_EXEC);
      __builtin___clear_cache(code, code + header[1]);
      putchar(run(code));
    }
  }
  return 0;
}
