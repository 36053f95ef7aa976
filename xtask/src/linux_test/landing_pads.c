/* Without a C library, all of this program is marked as having landing pads. One is missing. */

__asm__(".type bare, %function\n bare: ret");
void bare(void);
void (*volatile pointer)(void) = bare;

void _start(void) { pointer(); }
