/* `.log.message` has no place here. It stays in flash, though no section after it has any input. */
INCLUDE memory.x
ENTRY(start)
handler = start;

SECTIONS
{
  .data : { *(.data.* .noinit .bss.*) *(COMMON) } > RAM
  .text : { *(.text.*) } > FLASH
  .rodata : { *(.rodata.*) } > FLASH
  .zeros (NOLOAD) : { zeros_start = .; *(.bss) } > RAM
  .stack (NOLOAD) : { . += 1K; stack_top = .; } > RAM
}
