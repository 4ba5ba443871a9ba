// The PVH boot protocol: QEMU reads this note, and jumps to `start` in 32-bit mode without paging.
.section .note.boot, "a", @note
.balign 4
    .long 4, 8, 18
    .asciz "Xen"
    .quad start

.section .text.start, "ax"
.global start
.code32
start:
    lgdt [descriptor_table_pointer]
    mov eax, offset page_map
    mov cr3, eax
    mov eax, 1 << 5          // Long page-table entries. SSE stays off, so any use of it faults.
    mov cr4, eax
    mov ecx, 0xc0000080      // Long mode, in the register EFER.
    rdmsr
    or eax, 1 << 8
    wrmsr
    mov eax, cr0             // Paging.
    or eax, 1 << 31
    mov cr0, eax
    .byte 0xea               // A far jump, to the 64-bit code segment.
    .long in_long_mode
    .short 8
.code64
in_long_mode:
    mov esp, offset stack_top
    call {main}

// The first 2 MiB are mapped to themselves.
.section .data.boot, "aw"
.balign 4096
page_map:
    .quad page_directories + 3
.balign 4096
page_directories:
    .quad page_directory + 3
.balign 4096
page_directory:
    .quad 0x83
.balign 4096
descriptor_table:
    .quad 0, 0x00209a0000000000
descriptor_table_pointer:
    .short 15
    .long descriptor_table

.section .bss.stack, "aw", @nobits
.balign 16
    .skip 64 * 1024
stack_top:
