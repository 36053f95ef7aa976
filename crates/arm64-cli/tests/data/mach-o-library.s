// llvm-mc -triple=arm64-apple-macos13 -filetype=obj mach-o-library.s -o library.o
// ld64.lld -dylib -arch arm64 -platform_version macos 13 13 -undefined dynamic_lookup \
//   -no_adhoc_codesign -install_name library library.o -o mach-o.dylib
    .globl __Z4workv
__Z4workv:
    adrp x0, _errno@GOTPAGE
    ldr x0, [x0, _errno@GOTPAGEOFF]
    b _puts
    .data_region
    .long 0xd503201f
    .end_data_region
