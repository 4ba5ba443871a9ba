/* `.noinit` and `.log.message` have no place here, and `.bss` names no region. */
INCLUDE memory.x
ENTRY(start)
handler = start;

SECTIONS
{
  .text : { *(.text.*) } > FLASH
  .rodata : { *(.rodata.*) } > FLASH
  rodata_end = .;
  .data : { *(.data.*) } > RAM
  data_end = .;
  .bss : { *(.bss.*) *(COMMON) }
}
