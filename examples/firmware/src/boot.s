.macro address register, symbol
    adrp \register, \symbol
    add \register, \register, :lo12:\symbol
.endm

.section .text.start, "ax"
start:
    address x0, stack_top
    mov sp, x0
    address x0, reset
    msr vbar_el1, x0
.if {has_float}
    mov x0, #(3 << 20)
    msr cpacr_el1, x0
.endif
    isb

    address x0, data_start
    address x1, data_end
    address x2, data_source
    b 2f
1:  ldr x3, [x2], #8
    str x3, [x0], #8
2:  cmp x0, x1
    b.lo 1b

    address x0, bss_start
    address x1, bss_end
    b 2f
1:  str xzr, [x0], #8
2:  cmp x0, x1
    b.lo 1b
    b {main}

// The vector table has sixteen entries. The first is for a mode that is never used, so it can take
// the processor from reset to `start`. The sixth is for interrupts.
.section .text.vectors, "ax"
.balign 2048
.global reset
reset:
    b start
.irp entry, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
.balign 128
.if \entry == 5
    b interrupt_entry
.else
    mrs x0, esr_el1
    mrs x1, elr_el1
    b {fault}
.endif
.endr

// Applies `ldr` or `str` to the registers that a function may change.
.macro scratch access
.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 30
    \access x\n, [sp, #(8 * \n)]
.endr
.if {has_float}
.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
    \access q\n, [sp, #(256 + 16 * \n)]
.endr
.endif
.endm

interrupt_entry:
    sub sp, sp, #(256 + 512 * {has_float})
    scratch str
    bl {interrupt}
    scratch ldr
    add sp, sp, #(256 + 512 * {has_float})
    eret
