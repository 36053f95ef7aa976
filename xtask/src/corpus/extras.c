/* What the projects lack: exceptions, threads' variables, and symbols of the rarer kinds. It is
   compiled as C by gcc, and as C++ by clang. */

extern void work(int *);
extern int outside[];
extern int optional(void) __attribute__((weak));

__thread int general = 1;
static __thread int module[4];
#ifdef __ELF__
__thread int initial __attribute__((tls_model("initial-exec")));
__thread int local __attribute__((tls_model("local-exec")));
int fixed(void) { return initial++ + local++; }
#endif
int threads(int at) { return general++ + module[at]++; }

#ifndef __cplusplus
__attribute__((common))
#endif
int shared[9] __attribute__((aligned(64)));
__attribute__((weak)) int replaceable(int at) { return shared[at] + outside[3]; }
__attribute__((visibility("hidden"))) int maybe(void) { return optional ? optional() : 0; }
__attribute__((constructor)) static void start(void) { work(shared); }
const char *const words[] = {"first", "second" + 2, (const char *)&outside[5]};

void cleaned(void) {
    int value __attribute__((cleanup(work))) = 1;
    work(shared);
}

#if defined __ELF__ && !defined __cplusplus
static int (*choose(void))(int) { return threads; }
int chosen(int) __attribute__((ifunc("choose")));
int indirectly(void) { return chosen(1) + 1; }
#endif

#ifdef __cplusplus
template <typename T> __attribute__((noinline)) T counted(T step) {
    static T total = (T)maybe();
    return total += step;
}

double caught(void) {
    try {
        work(shared);
    } catch (int code) {
        return counted(code) + counted(0.1);
    }
    throw 7;
}
#endif
