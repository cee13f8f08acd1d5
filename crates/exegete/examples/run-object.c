// Runs each function of an object from `exegete measure --dump-object-to-disk`, for two iterations,
// and prints its name with `ok` or the signal that ended it. docs/formats.md describes the object.
//
// Nothing confines the code, so run only objects that you dumped yourself.
#include <elf.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

// What outlives a child that a function kills.
struct progress {
  const Elf64_Sym *symbol;
  const uint64_t *memory;
};

static const char *file;

static void need(int condition, const char *failure) {
  if (!condition) {
    fprintf(stderr, "error: %s\n", failure);
    exit(2);
  }
}

static const Elf64_Shdr *section(const char *name) {
  const Elf64_Ehdr *header = (const void *)file;
  const Elf64_Shdr *all = (const void *)(file + header->e_shoff);
  const char *names = file + all[header->e_shstrndx].sh_offset;
  int index = 0;
  while (index < header->e_shnum && strcmp(names + all[index].sh_name, name) != 0)
    index++;
  need(index < header->e_shnum, "the object has no function that exegete dumped");
  return &all[index];
}

// Gives memory the content that one function starts from, and returns the next function's record.
static const uint64_t *fill(const uint64_t *word) {
  for (uint64_t fills = *word++; fills > 0; fills--) {
    uint64_t length = word[1], period = word[2];
    for (uint64_t at = 0; at < length; at += period)
      memcpy((char *)word[0] + at, &word[3], length - at < period ? length - at : period);
    word += 3 + (period + 7) / 8;
  }
  return word;
}

// The function keeps no register but the stack pointer, and longjmp restores the others.
static void call(const char *code) {
  static jmp_buf back;
  if (setjmp(back) == 0) {
    ((void (*)(uint64_t))code)(2);
    longjmp(back, 1);
  }
}

int main(int count, char **arguments) {
  need(count == 2, "usage: run-object FILE");
  int descriptor = open(arguments[1], O_RDONLY);
  off_t size = lseek(descriptor, 0, SEEK_END);
  file = mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, descriptor, 0);
  need(file != MAP_FAILED && memcmp(file, ELFMAG, SELFMAG) == 0, "cannot map FILE as an ELF object");

  const uint64_t *memory = (const void *)(file + section(".exegete.memory")->sh_offset);
  const Elf64_Shdr *symbols = section(".symtab");
  const Elf64_Sym *first = (const void *)(file + symbols->sh_offset);
  const Elf64_Sym *end = first + symbols->sh_size / sizeof *first;
  const char *names = file + section(".strtab")->sh_offset;
  const char *text = file + section(".text")->sh_offset;

  int access = PROT_READ | PROT_WRITE;
  void *data = (void *)memory[0];
  struct progress *next = mmap(NULL, sizeof *next, access, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  void *mapped = mmap(data, memory[1], access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  need(next != MAP_FAILED && mapped == data, "cannot map the functions' memory");
  *next = (struct progress){first, memory + 2};
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  setvbuf(stdout, NULL, _IOLBF, 0);

  // A child runs functions until one kills it. That also covers an emulator that aborts.
  for (int faults = 0;; faults++) {
    pid_t child = fork();
    if (child == 0) {
      for (; next->symbol < end; next->symbol++) {
        if (ELF64_ST_TYPE(next->symbol->st_info) == STT_FUNC) {
          next->memory = fill(next->memory);
          call(text + next->symbol->st_value);
          printf("%s ok\n", names + next->symbol->st_name);
        }
      }
      _exit(0);
    }
    int status;
    need(child > 0 && waitpid(child, &status, 0) == child, "cannot start a child");
    if (next->symbol == end)
      return faults > 0;
    printf("%s %s\n", names + next->symbol++->st_name, strsignal(WTERMSIG(status)));
  }
}
