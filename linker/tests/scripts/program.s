// What every script in this folder links, together with an archive that holds `member.s`.
.macro part name, flags, type, align, symbol
    .section \name, "\flags", @\type
    .balign \align
    .globl \symbol
    .type \symbol, @object
\symbol:
.endm

part .vectors, ax, progbits, 128, vectors
    b handler
part .text.zebra, ax, progbits, 4, zebra
    ret
part .text.start, ax, progbits, 4, start
    bl zebra
    bl apple
    bl member
    .irp datum, constant, variable, zeros, tentative, preserved, message
    adrp x0, \datum
    add x0, x0, :lo12:\datum
    .endr
part .text.apple, ax, progbits, 32, apple
    ret
part .text.fallback, ax, progbits, 4, fallback
    b fallback
part .text.unused, ax, progbits, 4, unused
    ret
part .rodata.constant, a, progbits, 8, constant
    .quad apple
    .fill 301, 1, 7
    .size constant, 309
part .table.20, a, progbits, 1, second
    .byte 20
part .table.100, a, progbits, 16, third
    .byte 100
part .table.10, a, progbits, 4, first
    .byte 10
part .data.variable, aw, progbits, 8, variable
    .quad constant, 5
    .size variable, 16
part .bss.zeros, aw, nobits, 16, zeros
    .zero 1000
    .size zeros, 1000
part .noinit, aw, progbits, 4, preserved
    .long 9
part .log.message, a, progbits, 1, message
    .byte 0
.comm tentative, 24, 8
