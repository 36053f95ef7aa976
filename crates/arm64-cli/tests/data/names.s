// llvm-mc -triple=aarch64 -filetype=obj names.s -o names.o
// ld.lld -shared -z max-page-size=16 -z norelro --hash-style=gnu names.o -o names.so
// llvm-objcopy -R .comment names.so
    .globl _ZN5shape4areaEii, _RNvCs1234_4demo3run
    .type _ZN5shape4areaEii, %function
_ZN5shape4areaEii:
    adrp x1, table
    adrp x19, table
    add x0, x1, :lo12:table
    bl chosen
    ldr x2, [x1, #8]
    ldr x19, [x19, :lo12:table + 8]
    ldr x3, [x19, #8]
inner:
    ret
    .size _ZN5shape4areaEii, . - _ZN5shape4areaEii

_RNvCs1234_4demo3run:
    adrp x0, :got:_ZN4core3fmt5write17h0123456789abcdefE
    ldr x0, [x0, :got_lo12:_ZN4core3fmt5write17h0123456789abcdefE]
    b _ZdlPv

    .type chosen, %gnu_indirect_function
chosen:
    ret

    .data
    .p2align 3
table:
    .quad 0, 0
    .size table, 16
