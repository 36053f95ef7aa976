// llvm-mc -triple=aarch64-windows -filetype=obj windows.s -o windows.obj
// printf 'LIBRARY c.dll\nEXPORTS\nputs\n' > c.def && llvm-dlltool -m arm64 -d c.def -l c.lib
// lld-link /dll /noentry /export:greet /brepro windows.obj c.lib /out:windows.dll
    .globl greet
greet:
    adrp x0, text + 2
    add x0, x0, :lo12:text + 2
    bl puts
    ret

    .section .text$other, "xr"
other:
    ret

    .section .rdata, "dr"
text:
    .asciz "> hello"
