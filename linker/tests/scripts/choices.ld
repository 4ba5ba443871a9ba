/* Which pattern takes a section, and in what order. */
ENTRY(start)
OUTPUT(unused)
TARGET(elf64-littleaarch64)
handler = start;
base = 0x1100;
SECTIONS { .early : { *(.text.zebra) } } INSERT AFTER .text
OVERWRITE_SECTIONS { .log : ALIGN(64) { log-start = .; *(.log.*) } }

SECTIONS
{
  . = base;
  .text : { *(REVERSE(SORT(.text.a* .text.s* .text.z*))) *(.text.*) SORT(CONSTRUCTORS) }
  .log : { *(.noinit) }
  .table : { *(SORT(.table.2*) SORT(.table.1*)) so_far = SIZEOF(.table); }
  .kept : { KEEP(*(.table.*)) }
  notes : { *(.absent), BYTE(1) COMMON // a long way to say nothing
  }
  notes_size = __stop_notes - __start_notes;
  .never : ONLY_IF_RO { *(.data.*) }
  .constants (TYPE = SHT_PROGBITS) : ONLY_IF_RO
  {
    INPUT_SECTION_FLAGS(SHF_ALLOC & !SHF_WRITE & !SHF_EXECINSTR) *(.ro* .da* .te*)
  }
  . = DATA_SEGMENT_ALIGN(0x100, 0x10);
  .data : ONLY_IF_RW { *(EXCLUDE_FILE(*program.o) .absent .noinit) *(.data.*) }
  .noinit : { *(.noinit) }
  .bss : { *(.bss.*) *(COMMON) }
  . = DATA_SEGMENT_END(.);
}
