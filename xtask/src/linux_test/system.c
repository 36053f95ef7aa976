/* Uses a C library as programs do. It prints only what is the same on any Linux. */

#define _GNU_SOURCE
#include <errno.h>
#include <execinfo.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#ifndef PR_SME_SET_VL
#define PR_SME_SET_VL 63
#endif

#define SHOW(value) printf("%s: %ld\n", #value, (long)(value))
#define ERROR(call) SHOW((long)(call) == -1 ? errno : 0)

static __thread int counter = 40;
static void count_once(void) { counter++; }
static void say_goodbye(void) { puts("goodbye"); }

static void streams(void) {
    char first[3], second[4], line[100];
    struct iovec parts[] = {{first, sizeof first}, {second, sizeof second}};
    SHOW(readv(0, parts, 2));
    fflush(stdout);
    SHOW(writev(1, parts, 2));
    while (fgets(line, sizeof line, stdin))
        fprintf(stderr, "read %s", line);
    struct stat status;
    SHOW(fstat(1, &status) == 0 && S_ISFIFO(status.st_mode));
    SHOW(isatty(1));
    struct pollfd output = {1, POLLOUT};
    SHOW(poll(&output, 1, 0) == 1 && output.revents == POLLOUT);
    ERROR(lseek(1, 0, SEEK_SET));
    ERROR(close(0));
    ERROR(read(0, line, 1));
}

static void memory(void) {
    /* It grows from the heap into mappings of its own. */
    unsigned char *block = NULL;
    long sum = 0;
    for (size_t size = 1; size < 1 << 19; size *= 3) {
        block = realloc(block, size);
        block[size - 1] = size;
        sum += block[size / 3 - (size > 1)];
    }
    SHOW(sum);
    free(block);

    int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    char *pages = mmap(NULL, 3 << 12, PROT_READ | PROT_WRITE, flags, -1, 0);
    memset(pages, 7, 3 << 12);
    ERROR(munmap(pages + 4096, 4096));
    ERROR(write(1, pages + 4096, 1));
    ERROR(mprotect(pages + 1, 1, PROT_READ));
    ERROR(madvise(pages, 4096, MADV_DONTNEED));
    SHOW(pages[0] + pages[2 << 12]);

    unsigned *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, flags, -1, 0);
    for (unsigned value = 1; value < 3; value++) {
        code[0] = 0xd2800000 | value << 5; /* mov x0, #value */
        code[1] = 0xd65f03c0;              /* ret */
        __builtin___clear_cache((char *)code, (char *)(code + 2));
        SHOW(((long (*)(void))code)());
    }
}

static void machine(void) {
    struct timespec before, after;
    clock_gettime(CLOCK_MONOTONIC, &before);
    usleep(2000);
    clock_gettime(CLOCK_MONOTONIC, &after);
    SHOW((after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec - before.tv_nsec >= 2000000);
    struct timeval now;
    SHOW(gettimeofday(&now, NULL) == 0 && labs(time(NULL) - now.tv_sec) < 60);
    SHOW(now.tv_sec > 1700000000);
    char random[2][16] = {0};
    SHOW(getrandom(random[0], 16, 0) + getrandom(random[1], 16, 0));
    SHOW(memcmp(random[0], random[1], 16) != 0);
    struct utsname names;
    uname(&names);
    puts(names.machine);
    puts((char *)getauxval(AT_PLATFORM));
    SHOW(getauxval(AT_HWCAP) & (HWCAP_ATOMICS | HWCAP_SVE));
    SHOW(prctl(PR_SVE_GET_VL));
}

static ucontext_t caller, coroutine;
static int *volatile shared;

static void generate(void) {
    int value = 5;
    shared = &value;
    swapcontext(&coroutine, &caller);
}

static void control(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, count_once);
    pthread_once(&once, count_once);
    SHOW(counter);
    static sigjmp_buf back;
    if (!sigsetjmp(back, 1))
        siglongjmp(back, 1);
    char stack[16384];
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){stack, 0, sizeof stack};
    makecontext(&coroutine, generate, 0);
    swapcontext(&caller, &coroutine);
    SHOW(*shared);
    void *frames[2];
    SHOW(backtrace(frames, 2));
    signal(SIGUSR1, SIG_IGN);
    ERROR(raise(SIGUSR1));
}

/* gcc makes a loop of SVE of this. */
float values[100];

__attribute__((noipa)) void scale(float *values, int count, float factor) {
    for (int index = 0; index < count; index++)
        values[index] *= factor;
}

/* Entering and leaving streaming mode clears the vector registers. */
__attribute__((noipa)) long streaming_bytes(void) {
    long bytes;
    __asm__ volatile(".arch_extension sme\n smstart\n cntb %0\n smstop"
                     : "=r"(bytes)::"d8", "d9", "d10", "d11", "d12", "d13", "d14", "d15");
    return bytes;
}

static void vectors(void) {
    for (int index = 0; index < 100; index++)
        values[index] = index;
    scale(values, 99, 1.5);
    printf("%a %a %a\n", values[98], values[99], pow(values[3], sin(values[5])));
    SHOW(prctl(PR_SVE_SET_VL, 64));
    scale(values, 99, 2);
    SHOW(values[98]);
    SHOW(prctl(PR_SME_SET_VL, 160));
    SHOW(streaming_bytes());
}

/* A processor faults here. QEMU does not. */
__attribute__((noipa)) void misalign(void) {
    __asm__ volatile("str xzr, [sp, #-8]!\n ldr xzr, [sp], #8");
}

int main(int count, char **arguments) {
    const char *mode = count > 1 ? arguments[1] : "";
    if (!strcmp(mode, "abort"))
        abort();
    if (!strcmp(mode, "misalign"))
        misalign();
    if (!strcmp(mode, "constant"))
        *(volatile char *)"constant" = 0;
    for (int index = 1; index < count; index++)
        printf("[%s]\n", arguments[index]);
    atexit(say_goodbye);
    streams();
    memory();
    machine();
    control();
    vectors();
    return 42;
}
