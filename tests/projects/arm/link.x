/* The program has no variables. */
INCLUDE memory.x
ENTRY(reset)

SECTIONS
{
  .vectors : { LONG(ORIGIN(RAM) + LENGTH(RAM)) LONG(reset | 1) } > FLASH
  .text : { *(.text .text.*) } > FLASH
  .rodata : { *(.rodata .rodata.*) } > FLASH
  .got : { *(.got) } > FLASH
  /DISCARD/ : { *(.ARM.exidx*) }
}
